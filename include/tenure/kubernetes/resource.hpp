#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include <tenure/election/failure.hpp>
#include <tenure/election/time.hpp>

// What a `client` takes and gives.

namespace tenure::kubernetes {

/// A collection of objects: `{"v1", "nodes"}`, `{"apps/v1", "deployments", "shop"}`.
struct resource {
  std::string api_version{};  ///< As in a manifest: `v1`, or `GROUP/VERSION`.
  std::string plural{};       ///< As in a URL or an RBAC rule, such as `configmaps`.
  /// Empty for a kind that has no namespace, or to list or watch in all namespaces. Never the cluster's default.
  /// If it is empty, a call that is given an object uses the object's `metadata.namespace`.
  std::string namespace_name{};
  /// Such as `status` or `scale`: what a call that names an object then acts on.
  std::string subresource{};

  bool metadata_only = false;  ///< See `metadata_of`.

  /// The kind has no namespaces. Only a list of namespaces and RBAC ask, and the common built-in kinds are known.
  bool cluster_scoped = false;

  /// The same kind in one namespace.
  [[nodiscard]] resource in(std::string name) const {
    resource narrowed = *this;
    narrowed.namespace_name = std::move(name);
    return narrowed;
  }
};

/// The same objects, of which only the metadata travels. Their `kind` is `PartialObjectMetadata`, so that no server
/// takes one back as the whole object.
[[nodiscard]] inline resource metadata_of(resource whole) {
  whole.metadata_only = true;
  return whole;
}

/// What an account may do with a kind, in its namespace or wherever the operator works.
struct right {
  resource kind{};                   ///< With a subresource, if it is for one.
  std::vector<std::string> verbs{};  ///< As in RBAC: `get`, `list`, `watch`, `create`, `update`, `patch`, `delete`.
};

/// Which objects to list or watch. Selectors are written as for kubectl.
struct list_options {
  std::string label_selector{};  ///< Such as `app=shop`. Empty means all.
  std::string field_selector{};  ///< Such as `metadata.name=tea`. Empty means all.
  std::size_t page_size = 500;   ///< Objects to a request; 0 for all in one.
};

/// What the server does with a field of a write that the object's kind does not have, or that comes twice.
enum class field_validation {
  strict,  ///< It refuses the write, and names the field.
  warn,    ///< It drops the field, and its warning is logged.
  ignore,  ///< It drops the field in silence.
};

/// What every call takes.
struct call_options {
  std::stop_token stop{};                     ///< Ends the call at once, with `errc::unavailable`.
  duration limit = std::chrono::seconds{30};  ///< For the whole call, with all its pages and retries.
  bool dry_run = false;                       ///< The server checks and answers a write, but stores nothing.
  kubernetes::field_validation field_validation = kubernetes::field_validation::strict;  ///< For a write.
};

/// Who applies an object.
struct apply_options {
  /// Owns the fields that it sets. Keep it the same on every replica and in every term.
  std::string field_manager = "tenure";
  bool force = false;  ///< Takes over fields that another manager owns. Otherwise they are a conflict.
};

/// What becomes of the objects that a deleted object owns.
enum class propagation {
  by_default,  ///< As is usual for the kind.
  background,  ///< They are deleted after their owner.
  foreground,  ///< They are deleted first. Their owner stays until then.
  orphan,      ///< They stay.
};

/// How to delete. A precondition that does not hold is a conflict.
struct delete_options {
  /// What becomes of the objects that it owns.
  kubernetes::propagation propagation = kubernetes::propagation::by_default;
  std::string uid{};               ///< If set, only the object with this uid, and not a later one of the same name.
  std::string resource_version{};  ///< If set, only if the object has not changed since this version.
  std::optional<std::chrono::seconds> grace_period{};  ///< In place of the object's own.
};

/// How a patch is written.
enum class patch_type {
  merge,      ///< RFC 7386. With `metadata.resourceVersion` in it, it is conditional.
  json,       ///< RFC 6902: an array of operations.
  strategic,  ///< Merges lists by their keys. Only for built-in kinds.
};

/// Why a call failed, where HTTP's status does not tell. Later releases may add values.
enum class refusal {
  none,       ///< The call succeeded, or failed for another reason.
  no_route,   ///< The server serves no such resource, whichever object is asked for.
  term_over,  ///< The client is bound to a term that has ended, so it sent no write, or gave up a read.
  fenced,     ///< The server refused the write, since it came from a term that has ended.
};

/// An object that exists, but that the client cannot decode.
struct unreadable_object {
  nlohmann::json object{};  ///< Only enough of its `metadata` to know it by.
  failure error{};          ///< Why not.
};

/// The outcome of a call.
struct response {
  int status = 0;                  ///< HTTP's, or 0 if no whole reply came.
  nlohmann::json body{};           ///< The object or the list; after an error, the server's Status, or null.
  std::optional<failure> error{};  ///< Set unless the call succeeded.
  kubernetes::refusal refusal = kubernetes::refusal::none;  ///< What `no_route` and `deposed` go by.
  std::vector<unreadable_object> unreadable{};  ///< Of a list: the objects that are left out of its `items`.

  /// Whether the call succeeded.
  explicit operator bool() const noexcept { return !error; }
  /// The object, or its namespace, does not exist.
  [[nodiscard]] bool not_found() const noexcept { return status == 404 && !no_route(); }
  /// The `resource` is mistyped, lacks its namespace, or is not installed. It says nothing about the object.
  [[nodiscard]] bool no_route() const noexcept { return refusal == kubernetes::refusal::no_route; }
  /// The call was refused, by the client or by the fence, because its term has ended. Trying again is of no use.
  [[nodiscard]] bool deposed() const noexcept {
    return refusal == kubernetes::refusal::term_over || refusal == kubernetes::refusal::fenced;
  }
  /// The name is taken, or the object has changed since it was read.
  [[nodiscard]] bool conflict() const noexcept { return status == 409; }
};

/// What a watch reports. Later releases may add values.
enum class change_kind {
  added,     ///< The object is new, or is seen for the first time.
  modified,  ///< It has changed.
  deleted,   ///< It is gone, or no longer matches the selectors.
  synced,    ///< The changes so far add up to a whole list. Comes after the first list, and after each later one.
  /// A request failed and will be tried again; until then, changes come late. Or one object cannot be decoded.
  error,
};

/// One report of a watch.
struct change {
  change_kind kind = change_kind::synced;  ///< What happened.
  /// Null for `synced`, and for the `error` of a request. Of an object that vanished between two lists, or that cannot
  /// be decoded, only `metadata` is left.
  nlohmann::json object{};
  std::optional<failure> error{};  ///< For `error`.
};

}  // namespace tenure::kubernetes
