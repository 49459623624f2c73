#pragma once

#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include <tenure/detail/async/callback_scope.hpp>
#include <tenure/detail/term/work_scope.hpp>
#include <tenure/kubernetes/detail/cache/own_writes.hpp>
#include <tenure/kubernetes/reconcile.hpp>

namespace tenure::detail::kube {

using reconciler = std::function<kubernetes::result(kubernetes::request&)>;

/// How a call of the reconciler ended.
struct attempt {
  std::string key;
  kubernetes::result answer{};
  std::optional<std::string> error{};
  bool is_routine = false;  ///< The error is a conflict, which a lagging cache brings about.
  bool is_lasting = false;  ///< Trying again is of no use.
};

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

inline event controller_event(event_kind kind, const std::string& name, const std::string& what,
                              const std::string& key) {
  event happened{.kind = kind, .message = "controller " + in_quotes(name) + ": " + what};
  happened.fields.push_back({"controller", name});
  if (!key.empty()) happened.fields.push_back({"key", key});
  return happened;
}

/// One call of the reconciler, and what it shares with its request and its helpers. It gets the cached object, and a
/// client that is bound to the term.
struct reconcile_call : std::enable_shared_from_this<reconcile_call> {
  reconcile_call(const kubernetes::cache& over, key_memory past, std::shared_ptr<catch_ups> of_term, instant now)
      : cache{over},
        writes{std::make_shared<own_writes>(over, std::exchange(past.unsettled, {}), std::move(of_term))},
        memory{std::move(past)},
        began{now} {
    std::erase_if(memory.fights, [&](const auto& each) { return began >= each.second.forget_at; });
  }

  /// Whatever the reconciler throws becomes the attempt's error.
  [[nodiscard]] attempt make(const reconciler& reconcile, const informer_set& owners, const std::string& key,
                             const term& during) {
    const callback_scope scope{access::state(during)->owners()};
    const work_scope working{during};
    reads_of_thread_v1 = &writes->reads;
    attempt ended{key};
    try {
      if (auto asked = prepare(owners, key, during)) ended.answer = reconcile(*asked);
    } catch (const kubernetes::api_error& failed) {
      ended = {.key = key, .error = failed.what(), .is_routine = failed.reply().conflict()};
    } catch (const kubernetes::lasting_error& failed) {
      ended = {.key = key, .error = failed.what(), .is_lasting = true};
    } catch (...) {
      ended.error = describe(std::current_exception());
    }
    reads_of_thread_v1 = nullptr;
    return ended;
  }

  /// What is read through this does not count as seen by the reconciler.
  [[nodiscard]] cache_state& shared() const noexcept { return cache_access::state_of(cache); }

  /// Asks the server for one object, with no other right than to list its kind. Null if there is none.
  [[nodiscard]] json look_up(const kubernetes::resource& kind, const kubernetes::object_key& key,
                             const std::stop_token& stop = {}) const {
    auto page = shared().api().list(kind.in(key.namespace_name),
                                    {.field_selector = "metadata.name=" + field_selector::escaped(key.name)}, {stop});
    if (!page.unreadable.empty()) throw std::runtime_error{page.unreadable.front().error.message};
    json items = kubernetes::must(std::move(page))["items"];
    return items.empty() ? json{} : std::move(items.front());
  }

  /// A deletion or an adoption cannot be put right later, so it does not go by a cached owner. Throws a conflict.
  void confirm_owner(const kubernetes::request& asked) {
    const std::lock_guard lock{mutex};
    if (owner_is_confirmed) return;
    const json owner = look_up(asked.kind, asked.key);
    const char* const count = meta(owner, "generation").is_null() ? "resourceVersion" : "generation";
    owner_is_confirmed =
        meta(owner, "uid") == meta(asked.object, "uid") && meta(owner, count) == meta(asked.object, count);
    if (owner_is_confirmed) return;
    throw kubernetes::api_error{conflict_for({.verb = "get", .target = asked.kind, .name = asked.key.name},
                                             "it has changed since the call began")};
  }

  kubernetes::cache cache;
  std::shared_ptr<own_writes> writes;
  key_memory memory;
  instant began;
  unsigned failures = 0;
  std::optional<std::string> departed_uid{};  ///< If the watch has said that the key's object has gone.
  std::string name{};                         ///< The controller's.
  std::string controller{};  ///< Tells this one from all others of its kind, and is the same on every replica.
  std::mutex mutex{};        ///< Guards the memory and all below, since a call may use threads.
  std::set<std::string> ensured{};
  bool owner_is_going = false;
  bool owner_is_confirmed = false;

 private:
  /// Nothing for an object that exists, and is none of the controller's, or that the watch is about to bring.
  [[nodiscard]] std::optional<kubernetes::request> prepare(const informer_set& owners, const std::string& key,
                                                           const term& during) {
    if (const auto fault = writes->settle({.stop = during.finish_token()})) {
      throw std::runtime_error{"the outcome of an earlier write is unknown: " + fault->message};
    }
    const auto slash = key.find('/');
    const kubernetes::object_key named{slash == std::string::npos ? "" : key.substr(0, slash), key.substr(slash + 1)};
    const informer& own = *owners.in(named.namespace_name);
    const auto found = own.read([&](const object_store& store) { return store.find(key); });
    if (found && !found->why_unreadable.empty()) throw std::runtime_error{found->why_unreadable};
    if (!found) memory.fights.clear();
    if (found || (departed_uid && !own.has_selectors())) {
      return kubernetes::request{own.kind(), named, found ? found->unpack() : json{}, during, shared_from_this()};
    }

    // A watch reports an object that leaves its selection just as it does a deletion.
    json live = look_up(own.kind(), named, during.finish_token());
    if (!live.is_null() && (!departed_uid || own.surely_picks(live))) return std::nullopt;
    const bool has_left = !live.is_null() && metadata_text(live, "uid") == departed_uid;
    if (has_left) live["metadata"].erase("managedFields");
    kubernetes::request asked{own.kind(), named, has_left ? std::move(live) : json{}, during, shared_from_this()};
    asked.has_left_ = has_left;
    return asked;
  }
};

}  // namespace tenure::detail::kube
