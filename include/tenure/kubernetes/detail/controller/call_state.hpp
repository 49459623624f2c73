#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <tenure/kubernetes/detail/cache/own_writes.hpp>
#include <tenure/kubernetes/reconcile.hpp>

namespace tenure::detail::kube {

/// How often `ensure` has had to take one field of a child back.
struct repairs {
  std::uint64_t description = 0;  ///< Its fingerprint. A write for another is no repair.
  unsigned count = 0;
  instant next_at = long_ago;  ///< It does not do so again before then.
  instant forget_at = long_ago;
};

/// What a controller remembers of a key from one call to the next, within a term.
struct key_memory {
  std::vector<unsettled_write> unsettled{};
  std::set<store_version> failed_writes{};  ///< What a call that failed has written. Hearing of it ends no back-off.
  std::map<std::string, repairs> fights{};  ///< By child and field.
  std::set<std::string> doubted{};          ///< Children that a search had left out, so that `ensure` has refused once.
  bool lost_a_child = false;                ///< One has been deleted, so the owner may have been too.

  [[nodiscard]] bool empty() const {
    return unsettled.empty() && failed_writes.empty() && fights.empty() && doubted.empty() && !lost_a_child;
  }
};

/// What one call of a reconciler shares with its request and its helpers.
struct call_state {
  call_state(kubernetes::cache shared, std::shared_ptr<own_writes> own, key_memory past, instant now)
      : cache{std::move(shared)}, writes{std::move(own)}, memory{std::move(past)}, began{now} {}

  kubernetes::cache cache;
  std::shared_ptr<own_writes> writes;
  key_memory memory;
  instant began;
  unsigned failures = 0;
  std::string name{};        ///< The controller's.
  std::string controller{};  ///< Tells this one from all others of its kind, and is the same on every replica.
  std::mutex mutex{};        ///< Guards the memory and all below, since a call may use threads.
  std::set<std::string> ensured{};
  bool owner_is_going = false;
  bool owner_is_confirmed = false;
};

inline event controller_event(event_kind kind, const std::string& name, const std::string& what,
                              const std::string& key) {
  event happened{.kind = kind, .message = "controller " + in_quotes(name) + ": " + what};
  happened.fields.push_back({"controller", name});
  if (!key.empty()) happened.fields.push_back({"key", key});
  return happened;
}

/// Asks the server for one object, with no other right than to list its kind. Null if there is none.
inline json look_up(const kubernetes::client& api, kubernetes::resource kind, const kubernetes::object_key& key,
                    const std::stop_token& stop) {
  kind.namespace_name = key.namespace_name;
  auto page = api.list(kind, {.field_selector = "metadata.name=" + field_selector::escaped(key.name)}, {stop});
  if (!page.unreadable.empty()) throw std::runtime_error{page.unreadable.front().error.message};
  json items = kubernetes::must(std::move(page))["items"];
  return items.empty() ? json{} : std::move(items.front());
}

}  // namespace tenure::detail::kube
