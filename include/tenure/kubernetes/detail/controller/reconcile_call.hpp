#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>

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
};

/// One call of the reconciler: it gets the cached object, and a client that is bound to the term.
struct reconcile_call {
  const kubernetes::cache& cache;
  const informer& own;
  const std::string& key;
  const term& during;
  std::shared_ptr<own_writes> writes;

  /// Whatever the reconciler throws becomes the attempt's error.
  [[nodiscard]] attempt make(const reconciler& reconcile) const {
    const callback_scope scope{access::state(during)->owners()};
    const work_scope working{during};
    try {
      if (const auto fault = writes->settle({.stop = during.finish_token()})) {
        return {.key = key, .error = "the outcome of an earlier write is unknown: " + fault->message};
      }
      const auto found = own.read([&](const object_store& store) { return store.find(key); });
      if (found && !found->why_unreadable.empty()) return {.key = key, .error = found->why_unreadable};
      const auto slash = key.find('/');
      kubernetes::request asked{own.kind(),
                                {slash == std::string::npos ? "" : key.substr(0, slash), key.substr(slash + 1)},
                                found ? found->unpack() : json{},
                                client_access::make(writes).bound_to(during),
                                cache,
                                during};
      return {.key = key, .answer = reconcile(asked)};
    } catch (const kubernetes::api_error& failed) {
      return {.key = key, .error = failed.what(), .is_routine = failed.reply().conflict()};
    } catch (...) {
      return {.key = key, .error = describe(std::current_exception())};
    }
  }
};

}  // namespace tenure::detail::kube
