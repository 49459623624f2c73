#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <utility>

#include <tenure/detail/async/repeating_task.hpp>
#include <tenure/detail/async/scoped_thread.hpp>
#include <tenure/detail/config.hpp>
#include <tenure/kubernetes/detail/api/names.hpp>
#include <tenure/kubernetes/detail/members/member_document.hpp>
#include <tenure/kubernetes/members.hpp>
#include <tenure/policy/clock.hpp>
#include <tenure/text.hpp>

namespace tenure::detail::kube {

/// A thread that watches the member Leases, and one that writes them.
class lease_member_link final : public spreading::member_link {
 public:
  lease_member_link(kubernetes::client api, const std::string& namespace_name, member_format format,
                    spreading::member_sink sink)
      : api_{std::move(api)},
        leases_{"coordination.k8s.io/v1", "leases", namespace_name},
        format_{std::move(format)},
        sink_{std::move(sink)} {}

  /// A record that cannot be removed in time is left for the others to evict.
  ~lease_member_link() override {
    std::unique_lock lock{mutex_};
    leaving_ = true;
    lock.unlock();
    writer_.wake();
    writer_.await_idle(std::chrono::seconds{1});
  }

  /// Behind a slow request, only the newest is sent.
  void announce(const spreading::member& self) override {
    const std::lock_guard lock{mutex_};
    announcement_ = self;
    writer_.wake();
  }

  void evict(const std::string& id, const store_version& version) override {
    const std::lock_guard lock{mutex_};
    evictions_[id] = version;
    writer_.wake();
  }

 private:
  static constexpr duration removal_limit = std::chrono::seconds{2};

  void watch(const std::stop_token& stop) {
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

  repeating_task::pause write(const std::stop_token& stop) {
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

  /// The name is this process's alone, so the write needs no condition. Its limit suits the slowest store that a term
  /// survives, and leaves time for another write before the others count this member as dead.
  void store(const std::string& name, const spreading::member& self, const std::stop_token& stop) {
    const kubernetes::call_options call{stop, duration{self.lease_duration} / 2};
    const auto lease = format_.encode(self, system_time());
    auto reply = api_.patch(leases_, name, lease, kubernetes::patch_type::merge, call);
    if (reply.not_found()) reply = api_.create(leases_, lease, call);
    if (reply.error && !reply.conflict()) sink_(*reply.error);
  }

  void remove(const std::string& name, const kubernetes::delete_options& how, const std::stop_token& stop) {
    const auto reply = api_.remove(leases_, name, how, {stop, removal_limit});
    if (reply.error && !reply.not_found() && !reply.conflict()) sink_(*reply.error);
  }

  kubernetes::client api_;
  kubernetes::resource leases_;
  member_format format_;
  spreading::member_sink sink_;

  std::string own_name_;  // Only for the writer. Empty until there is a record to remove.

  std::mutex mutex_;  // Guards the next three, which say what the writer is to do.
  std::optional<spreading::member> announcement_;
  std::map<std::string, store_version> evictions_;
  bool leaving_ = false;

  scoped_thread watcher_{"tenure-changes", [this](const std::stop_token& stop) { watch(stop); }};
  repeating_task writer_{[this](const std::stop_token& stop) { return write(stop); }};
};

}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

TENURE_INLINE members::members(const cluster& of, std::string group, std::string namespace_name)
    : api_{of},
      group_{std::move(group)},
      namespace_name_{namespace_name.empty() ? of.default_namespace() : std::move(namespace_name)} {
  detail::kube::check_namespace(namespace_name_);
  if (group_.size() > 63 || !detail::kube::is_dns_subdomain(group_)) {
    throw settings_error{"the spread group " + in_quotes(group_) +
                         " is not valid: use at most 63 of a-z, 0-9, '-' and '.', with a letter or digit at each "
                         "end and on each side of a dot"};
  }
}

TENURE_INLINE std::string members::name() const { return namespace_name_ + '/' + group_; }

TENURE_INLINE std::unique_ptr<detail::spreading::member_link> members::join(detail::spreading::member_sink sink) const {
  return std::make_unique<detail::kube::lease_member_link>(api_, namespace_name_, detail::kube::member_format{group_},
                                                           std::move(sink));
}

}  // namespace tenure::kubernetes
