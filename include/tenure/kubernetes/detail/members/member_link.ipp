#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

#include <tenure/detail/config.hpp>
#include <tenure/kubernetes/detail/members/member_link.hpp>

namespace tenure::detail::kube {

TENURE_INLINE member_link::~member_link() {
  std::unique_lock lock{mutex_};
  leaving_ = true;
  lock.unlock();
  writer_.wake();
  writer_.await_idle(std::chrono::seconds{1});
}

TENURE_INLINE void member_link::announce(const spreading::member& self) {
  const std::lock_guard lock{mutex_};
  announcement_ = self;
  writer_.wake();
}

TENURE_INLINE void member_link::evict(const std::string& id, const store_version& version) {
  const std::lock_guard lock{mutex_};
  evictions_[id] = version;
  writer_.wake();
}

TENURE_INLINE void member_link::watch(const std::stop_token& stop) {
  api_.watch(leases_, {.label_selector = format_.selector()}, stop, [this](const kubernetes::change& happened) {
    if (happened.error) return sink_(*happened.error);
    if (happened.kind == kubernetes::change_kind::synced) return sink_(spreading::members_listed{});
    if (happened.kind != kubernetes::change_kind::deleted) {
      if (auto seen = format_.decode(happened.object)) return sink_(std::move(*seen));
      const auto name = text_member(member(happened.object, "metadata"), "name");
      sink_(failure{errc::corrupt, "the Lease " + in_quotes(name) +
                                       " has the group's label, but is no member record of version 1; ignoring it"});
    }
    sink_(spreading::member_gone{format_.id_of(happened.object)});
  });
}

TENURE_INLINE repeating_task::pause member_link::write(const std::stop_token& stop) {
  std::unique_lock lock{mutex_};
  const bool leaves = leaving_;
  const auto self = std::exchange(announcement_, std::nullopt);
  const auto dead = evictions_.empty() ? decltype(evictions_)::node_type{} : evictions_.extract(evictions_.begin());
  lock.unlock();
  if (leaves) {
    if (!own_name_.empty()) remove(std::exchange(own_name_, {}), {}, stop);
    return {};
  }
  if (self) {
    own_name_ = format_.name_of(self->id);
    store(own_name_, *self, stop);
  }
  if (!dead) return {};
  remove(format_.name_of(dead.key()), {.resource_version = dead.mapped().to_string()}, stop);
  return {duration::zero()};
}

TENURE_INLINE void member_link::store(const std::string& name, const spreading::member& self,
                                      const std::stop_token& stop) {
  const kubernetes::call_options call{stop, duration{self.lease_duration} / 2};
  const auto lease = format_.encode(self, system_time());
  auto reply = api_.patch(leases_, name, lease, kubernetes::patch_type::merge, call);
  if (reply.not_found()) reply = api_.create(leases_, lease, call);
  if (reply.error && !reply.conflict()) sink_(*reply.error);
}

TENURE_INLINE void member_link::remove(const std::string& name, const kubernetes::delete_options& how,
                                       const std::stop_token& stop) {
  const auto reply = api_.remove(leases_, name, how, {stop, removal_limit});
  if (reply.error && !reply.not_found() && !reply.conflict()) sink_(*reply.error);
}

}  // namespace tenure::detail::kube
