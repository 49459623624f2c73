#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include <tenure/kubernetes/cache.hpp>
#include <tenure/kubernetes/client.hpp>
#include <tenure/kubernetes/objects.hpp>
#include <tenure/term.hpp>

// What a reconciler is given and what it answers, and the writes that most of them make.

namespace tenure::detail::kube {
struct reconcile_call;
}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

/// What a reconciler answers. To fail, it throws.
struct result {
  std::optional<duration> delay{};  ///< If set, the object is reconciled again after this, at the latest.
};

/// Nothing is left to do until something changes.
inline constexpr result done{};

/// Look again after `delay`, or sooner if something changes.
[[nodiscard]] constexpr result again_after(duration delay) noexcept { return {delay}; }

/// A failed call, as an exception.
class api_error : public std::runtime_error {
 public:
  /// `failed` must have an error.
  explicit api_error(response failed);

  /// The call's response, with its status.
  [[nodiscard]] const response& reply() const noexcept { return reply_; }

 private:
  response reply_;
};

/// The body of a call that succeeded. Otherwise it throws `api_error`, so that the reconciler is tried again.
nlohmann::json must(response reply);

/// Adds a finalizer to `object`, on the server and in this copy, unless it has it. False if it wrote nothing.
/// Throws `api_error`, also if the object has changed since it was read. Needs the right to `patch`.
bool add_finalizer(const client& api, const resource& kind, nlohmann::json& object, std::string_view finalizer);

/// The same to remove one. An object that is gone is no error.
bool remove_finalizer(const client& api, const resource& kind, nlohmann::json& object, std::string_view finalizer);

/// One call of a reconciler. Its writes hold only for the versions that it has seen, and write nothing where nothing
/// would change. They throw `api_error`.
class request {
 public:
  /// Whether the object is gone, or is not in the controller's selection. `object` is null then.
  [[nodiscard]] bool deleted() const noexcept { return object.is_null(); }

  /// Whether the object is waiting for its finalizers.
  [[nodiscard]] bool being_deleted() const;

  /// Reads `object` again from the server, which needs the right to `get` it.
  void refresh();

  /// As the free function, for `object`.
  bool add_finalizer(std::string_view finalizer);

  /// As the free function, for `object`.
  bool remove_finalizer(std::string_view finalizer);

  /// Stores what has changed in `object["status"]`. False if nothing has. Needs the right to `patch` the subresource.
  bool write_status();

  /// Makes `child` exist as described, with `object` as its controller, by a forced server-side apply. It gives the
  /// child as it then is. The cache must watch `of`, and `child` needs its `apiVersion`, `kind` and `metadata.name`.
  /// It takes over no object that is another's. Needs the rights to `get`, `create` and `patch`.
  nlohmann::json ensure(const resource& of, nlohmann::json child, const std::string& field_manager = "tenure");

  resource kind;            ///< The controller's, in the object's namespace.
  object_key key;           ///< The object's namespace and name.
  nlohmann::json object;    ///< This call's own copy, from the cache.
  client api;               ///< Bound to the term. The cache shows what it writes as soon as the call returns.
  kubernetes::cache cache;  ///< The controller's.
  tenure::term term;        ///< In which this call runs. With shards, that of the key's Lease.

 private:
  friend detail::kube::reconcile_call;

  /// `found` is null if there is no such object.
  request(resource of, object_key named, nlohmann::json found, client bound, kubernetes::cache shared,
          const tenure::term& during);

  nlohmann::json stored_status_;
};

}  // namespace tenure::kubernetes

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/controller/reconcile.ipp>
#endif
