#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string_view>
#include <utility>

#include <nlohmann/json.hpp>

#include <tenure/kubernetes/cluster.hpp>
#include <tenure/kubernetes/resource.hpp>

namespace tenure {
class term;
}  // namespace tenure

namespace tenure::detail::kube {
class backend;
struct client_access;
}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

/// An operator's own requests, as JSON. It shares its cluster's credentials, but no thread or connection with the
/// Leases, so it cannot hold up a renewal. Cheap to copy and thread-safe.
///
/// Calls block, and whatever goes wrong is in the `response`. A reply with `Retry-After` is tried again, ten times at
/// most. Once a term is told to *finish*, no call of its work is tried again so, and none outlasts the grace period.
class client {
 public:
  /// Sends nothing.
  explicit client(const cluster& of) noexcept;

  /// A client of no cluster, whose every call fails. With it a cache and its controllers can be made, and asked for
  /// their rights, where there is nothing to connect to.
  [[nodiscard]] static client unconnected();

  /// A client for the work of one term, in place of any term that this one is bound to.
  ///
  /// It sends a write only while the term is valid, which includes a graceful drain; otherwise the response is
  /// `deposed()`. The server is given a timeout that ends within the term, and the Lease is not released before the
  /// answer or that timeout. If the term has a `fence`, each write carries the term for the server to check.
  /// Once the term is lost, every call but `watch` returns at once, reads too.
  [[nodiscard]] client bound_to(const term& during) const;

  /// Reads one object.
  [[nodiscard]] response get(const resource& from, std::string_view name, const call_options& call = {}) const;

  /// Reads every page. The body's `items` is always an array, and its `metadata.resourceVersion` is the list's.
  [[nodiscard]] response list(const resource& from, const list_options& which = {},
                              const call_options& call = {}) const;

  /// With a subresource, such as a pod's `eviction`, the object's `metadata.name` names the parent.
  [[nodiscard]] response create(const resource& in, const nlohmann::json& object, const call_options& call = {}) const;

  /// Replaces the object that has this one's `metadata.name`, if it still has its `metadata.resourceVersion`.
  [[nodiscard]] response update(const resource& in, const nlohmann::json& object, const call_options& call = {}) const;

  /// Changes part of an object.
  [[nodiscard]] response patch(const resource& in, std::string_view name, const nlohmann::json& changes,
                               patch_type type = patch_type::merge, const call_options& call = {}) const;

  /// Server-side apply: creates the object or sets the given fields, and removes those that the same manager set before
  /// and now leaves out. `object` needs its `apiVersion`, `kind` and `metadata.name`. Needs the right to `patch`, and
  /// to `create` if the object is new.
  [[nodiscard]] response apply(const resource& in, const nlohmann::json& object, const apply_options& how = {},
                               const call_options& call = {}) const;

  /// `apply` on the `status` subresource.
  [[nodiscard]] response apply_status(resource in, const nlohmann::json& object, const apply_options& how = {},
                                      const call_options& call = {}) const;

  /// Reads the object, lets `edit` change it, and updates it; after a conflict, all over again. Writes nothing if
  /// `edit` changes nothing. The body is the object as it then is.
  [[nodiscard]] response modify(const resource& in, std::string_view name,
                                const std::function<void(nlohmann::json&)>& edit, const call_options& call = {}) const;

  /// Calls `attempt` until it gives anything but a conflict with another's change, with short and growing pauses,
  /// while `call` has time. A name that is taken, or a field that another manager owns, is not tried again.
  /// `attempt` must read afresh each time, and is given the options for its own calls.
  [[nodiscard]] response retry_on_conflict(const std::function<response(const call_options&)>& attempt,
                                           const call_options& call = {}) const;

  /// `update` on the `status` subresource.
  [[nodiscard]] response update_status(resource in, const nlohmann::json& object, const call_options& call = {}) const;

  /// `patch` on the `status` subresource.
  [[nodiscard]] response patch_status(resource in, std::string_view name, const nlohmann::json& changes,
                                      patch_type type = patch_type::merge, const call_options& call = {}) const;

  /// Deletes the object.
  [[nodiscard]] response remove(const resource& from, std::string_view name, const call_options& call = {}) const;

  /// The same with preconditions, or a policy for what the object owns.
  [[nodiscard]] response remove(const resource& from, std::string_view name, const delete_options& how,
                                const call_options& call = {}) const;

  /// Deletes every object that the selectors match, and with none, every object. It is not atomic: after a failure,
  /// some may be gone. Needs the right to `deletecollection`.
  [[nodiscard]] response remove_collection(const resource& from, const list_options& which,
                                           const delete_options& how = {}, const call_options& call = {}) const;

  /// Reports each object as `added`, then `synced`, then every change, on this thread, and returns only when `stop`
  /// is requested or `on_change` throws. It resumes after every fault. When the server has forgotten the version to
  /// resume from, it lists again and reports the difference. Needs the rights to `list` and `watch`.
  void watch(const resource& what, const list_options& which, const std::stop_token& stop,
             std::function<void(const change&)> on_change) const;

 private:
  friend detail::kube::client_access;
  explicit client(std::shared_ptr<detail::kube::backend> unbound) noexcept;

  std::shared_ptr<detail::kube::backend> unbound_;
  std::shared_ptr<detail::kube::backend> backend_;  // The same, or a term's checks in front of it.
};

}  // namespace tenure::kubernetes

namespace tenure::detail::kube {

/// Lets the library put a client on a backend other than a cluster.
struct client_access {
  static kubernetes::client make(std::shared_ptr<backend> over) noexcept { return kubernetes::client{std::move(over)}; }

  /// Without the checks of any term that the client is bound to.
  static const std::shared_ptr<backend>& backend_of(const kubernetes::client& api) noexcept { return api.unbound_; }
};

}  // namespace tenure::detail::kube

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/client/client.ipp>
#endif
