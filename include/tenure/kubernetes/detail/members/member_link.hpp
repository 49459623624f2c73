#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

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

  void write(const std::stop_token& stop);

  /// The name is this process's alone, so the write needs no condition. Its limit suits the slowest store that a term
  /// survives, and leaves time for another write before the others count this member as dead.
  void store(const std::string& name, const spreading::member& self, const std::stop_token& stop);

  void remove(const std::string& name, const json& delete_options, const std::stop_token& stop);

  kubernetes::client api_;
  kubernetes::resource leases_;
  member_format format_;
  spreading::member_sink sink_;

  std::mutex mutex_;  // Guards what the writing thread is to do, and has done: the members up to the threads.
  std::condition_variable_any changed_;
  std::optional<spreading::member> announcement_;
  std::map<std::string, store_version> evictions_;
  bool leaving_ = false;
  bool left_ = false;

  scoped_thread watcher_{"tenure-members", [this](const std::stop_token& stop) { watch(stop); }};
  scoped_thread writer_{"tenure-member", [this](const std::stop_token& stop) { write(stop); }};
};

}  // namespace tenure::detail::kube

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/members/member_link.ipp>
#endif
