#pragma once

#include <tenure/detail/config.hpp>
#include <tenure/etcd/cluster.hpp>
#include <tenure/etcd/detail/gateway.hpp>
#include <tenure/etcd/detail/http_transport.hpp>
#include <tenure/etcd/detail/key_stream.hpp>
#include <tenure/etcd/detail/stored_key.hpp>

namespace tenure::etcd {

TENURE_INLINE std::string key_lock::name() const { return key_->name(); }

TENURE_INLINE void key_lock::read(duration limit, const read_reply& reply) const {
  key_->read(key_->deadline_in(limit), [reply](detail::etcd::key_state found) { reply(std::move(found.result)); });
}

TENURE_INLINE void key_lock::create(const record& value, duration limit, const write_reply& reply) const {
  key_->create(value, key_->deadline_in(limit), reply);
}

TENURE_INLINE void key_lock::replace(const store_version& expected, const record& value, duration limit,
                                     const write_reply& reply) const {
  key_->replace(expected, value, key_->deadline_in(limit), reply);
}

TENURE_INLINE std::shared_ptr<void> key_lock::watch(const watch_sink& sink) const {
  return detail::etcd::key_stream::open(key_, sink);
}

TENURE_INLINE void key_lock::read_history(const store_version& before, duration limit, const read_reply& reply) const {
  detail::etcd::key_stream::read_history(key_, before, limit, reply);
}

TENURE_INLINE key_lock cluster::key(std::string name) const {
  if (name.empty()) throw settings_error{"the etcd key is empty"};
  return key_lock{std::make_shared<detail::etcd::stored_key>(gateway_, std::move(name))};
}

TENURE_INLINE cluster connect(const connect_options& options) {
  auto carrier = std::make_unique<detail::etcd::http_transport>(options);
  return cluster{std::make_shared<detail::etcd::gateway>(std::move(carrier), detail::etcd::read_account(options))};
}

}  // namespace tenure::etcd
