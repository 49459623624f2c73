#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include <tenure/detail/async/callback_scope.hpp>
#include <tenure/detail/term/work_scope.hpp>
#include <tenure/kubernetes/detail/cache/own_writes.hpp>
#include <tenure/kubernetes/detail/controller/call_state.hpp>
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

/// One call of the reconciler: it gets the cached object, and a client that is bound to the term.
struct reconcile_call {
  const informer_set& owners;
  const std::string& key;
  const std::optional<std::string>& departed_uid;  ///< If the watch has said that the key's object has gone.
  const term& during;
  std::shared_ptr<call_state> call;

  /// Whatever the reconciler throws becomes the attempt's error.
  [[nodiscard]] attempt make(const reconciler& reconcile) const {
    const callback_scope scope{access::state(during)->owners()};
    const work_scope working{during};
    reads_of_thread_v1 = &call->writes->reads;
    attempt ended{key};
    try {
      if (auto asked = prepare()) ended.answer = reconcile(*asked);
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

  /// Nothing for an object that exists, and is none of the controller's, or that the watch is about to bring.
  [[nodiscard]] std::optional<kubernetes::request> prepare() const {
    if (const auto fault = call->writes->settle({.stop = during.finish_token()})) {
      throw std::runtime_error{"the outcome of an earlier write is unknown: " + fault->message};
    }
    const auto slash = key.find('/');
    const kubernetes::object_key named{slash == std::string::npos ? "" : key.substr(0, slash), key.substr(slash + 1)};
    const informer& own = *owners.in(named.namespace_name);
    const auto found = own.read([&](const object_store& store) { return store.find(key); });
    if (found && !found->why_unreadable.empty()) throw std::runtime_error{found->why_unreadable};
    if (!found) call->memory.fights.clear();
    if (found || (departed_uid && !own.has_selectors())) {
      return kubernetes::request{own.kind(), named, found ? found->unpack() : json{}, during, call};
    }

    // A watch reports an object that leaves its selection just as it does a deletion.
    json live = look_up(cache_access::state_of(call->cache).api(), own.kind(), named, during.finish_token());
    if (!live.is_null() && (!departed_uid || own.surely_picks(live))) return std::nullopt;
    const bool has_left = !live.is_null() && metadata_text(live, "uid") == departed_uid;
    if (has_left) live["metadata"].erase("managedFields");
    kubernetes::request asked{own.kind(), named, has_left ? std::move(live) : json{}, during, call};
    asked.has_left_ = has_left;
    return asked;
  }
};

}  // namespace tenure::detail::kube
