#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

#include <tenure/detail/async/repeating_task.hpp>
#include <tenure/detail/async/scoped_thread.hpp>
#include <tenure/kubernetes/client.hpp>
#include <tenure/kubernetes/detail/api/json.hpp>
#include <tenure/kubernetes/detail/members/member_document.hpp>
#include <tenure/policy/clock.hpp>
#include <tenure/text.hpp>

namespace tenure::detail::kube {

/// One member's traffic with its group: a thread that watches the member Leases, and one that writes them.
class member_link {
 public:
  member_link(kubernetes::client api, const std::string& namespace_name, member_format format,
              spreading::member_sink sink)
      : api_{std::move(api)},
        leases_{"coordination.k8s.io/v1", "leases", namespace_name},
        format_{std::move(format)},
        sink_{std::move(sink)} {}

  member_link(const member_link&) = delete;
  member_link& operator=(const member_link&) = delete;

  /// A record that cannot be removed in time is left for the others to evict.
  ~member_link();

  /// Behind a slow request, only the newest is sent.
  void announce(const spreading::member& self);

  void evict(const std::string& id, const store_version& version);

 private:
  static constexpr duration removal_limit = std::chrono::seconds{2};

  void watch(const std::stop_token& stop);

  repeating_task::pause write(const std::stop_token& stop);

  /// The name is this process's alone, so the write needs no condition. Its limit suits the slowest store that a term
  /// survives, and leaves time for another write before the others count this member as dead.
  void store(const std::string& name, const spreading::member& self, const std::stop_token& stop);

  void remove(const std::string& name, const kubernetes::delete_options& how, const std::stop_token& stop);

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

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/members/member_link.ipp>
#endif
