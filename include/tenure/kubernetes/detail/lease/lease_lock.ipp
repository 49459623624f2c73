#pragma once

#include <memory>
#include <string>
#include <utility>

#include <tenure/detail/async/deadline.hpp>
#include <tenure/detail/config.hpp>
#include <tenure/kubernetes/detail/lease/lease_endpoint.hpp>
#include <tenure/kubernetes/detail/lease/lease_history.hpp>
#include <tenure/kubernetes/detail/lease/lease_stream.hpp>
#include <tenure/kubernetes/lease_lock.hpp>

namespace tenure::kubernetes {

TENURE_INLINE lease_lock::watch_handle::~watch_handle() {
  if (stream_) stream_->close();
}

TENURE_INLINE std::string lease_lock::name() const { return lease_->namespace_name + '/' + lease_->name; }

TENURE_INLINE void lease_lock::read(duration limit, const read_reply& reply) const {
  lease_->read(detail::deadline_in(limit), reply);
}

TENURE_INLINE void lease_lock::create(const record& value, duration limit, const write_reply& reply) const {
  lease_->create(value, detail::deadline_in(limit), reply);
}

TENURE_INLINE void lease_lock::replace(const store_version& expected, const record& value, duration limit,
                                       const write_reply& reply) const {
  lease_->replace(expected, value, detail::deadline_in(limit), reply);
}

TENURE_INLINE lease_lock::watch_handle lease_lock::watch(const watch_sink& sink) const {
  watch_handle handle{std::make_shared<detail::kube::lease_stream>(lease_, sink)};
  handle.stream_->open();
  return handle;
}

TENURE_INLINE void lease_lock::read_history(const store_version& before, duration limit,
                                            const read_reply& reply) const {
  std::make_shared<detail::kube::lease_history>(lease_, before, detail::deadline_in(limit), reply)->start();
}

TENURE_INLINE lease_lock::lease_lock(std::shared_ptr<detail::kube::lease_endpoint> lease) noexcept
    : lease_{std::move(lease)} {}

}  // namespace tenure::kubernetes
