#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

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

/// A failure that trying again would not cure. The key comes again only when something changes.
class lasting_error : public std::runtime_error {
 public:
  /// Takes the text.
  using std::runtime_error::runtime_error;
};

/// The body of a call that succeeded. Otherwise it throws `api_error`, so that the reconciler is tried again.
nlohmann::json must(response reply);

/// Adds a finalizer to `object`, on the server and in this copy, unless it has it. False if it wrote nothing.
/// Throws `api_error`, also if the object has changed since it was read. Needs the right to `patch`.
bool add_finalizer(const client& api, const resource& kind, nlohmann::json& object, std::string_view finalizer);

/// The same to remove one. An object that is gone is no error.
bool remove_finalizer(const client& api, const resource& kind, nlohmann::json& object, std::string_view finalizer);

/// What `request::ensure` may do beyond an apply.
struct ensure_options {
  /// Owns the fields that the child sets. Keep it the same on every replica and in every term.
  std::string field_manager = "tenure";
  bool adopt = false;  ///< Takes an object of that name that has no controller, as after a restore or from Helm.
  /// Deletes the child and makes it anew if a field has changed that cannot be changed. Its data is lost.
  bool replace = false;
};

/// One call of a reconciler. Its writes hold only for the versions that it has seen, and write nothing where nothing
/// would change. They throw `api_error`.
class request {
 public:
  /// Whether the object is gone. `object` is null then.
  [[nodiscard]] bool deleted() const noexcept { return is_deleted_; }
  /// Whether the object lives on, but the controller's selection no longer picks it. This is its last call, so take
  /// your finalizer off. Nothing more is made for it.
  [[nodiscard]] bool left_selection() const noexcept { return has_left_; }
  /// Whether the object is waiting for its finalizers.
  [[nodiscard]] bool being_deleted() const;

  /// How many calls for this key have failed in a row before this one.
  [[nodiscard]] unsigned failures() const noexcept;

  /// Logs a line with the controller's name and the key, through the cache's observer.
  void log(std::string_view message, event_kind severity = event_kind::info) const;

  /// Reads `object` again from the server, which needs the right to `get` it.
  void refresh();

  /// As the free function, for `object`.
  bool add_finalizer(std::string_view finalizer);

  /// As the free function, for `object`.
  bool remove_finalizer(std::string_view finalizer);

  /// Stores what has changed in `object["status"]`. False if nothing has. Others' edits of the metadata are no
  /// conflict. Text is made valid UTF-8, and cut if it is too long to store. Needs the right to `patch` the
  /// subresource.
  bool write_status();

  /// Leaves `child` as a forced server-side apply would, with `object` as its controller, and sends nothing if it is so
  /// already. It gives the child as it then is. The cache must watch `of`, and `child` needs its `metadata.name`, and
  /// its `kind` unless that is a common built-in one. Needs the rights to `get`, `create` and `patch`.
  ///
  /// If this call has read the child, and it has changed since, that is a conflict. For an `object` that is being
  /// deleted, or has left the selection, it makes no child, and gives an empty object in place of a missing one.
  nlohmann::json ensure(const resource& of, nlohmann::json child, const ensure_options& how = {});
  /// The same under another field manager.
  template <std::convertible_to<std::string> Name>
  nlohmann::json ensure(const resource& of, nlohmann::json child, const Name& field_manager) {
    return ensure(of, std::move(child), ensure_options{field_manager});
  }
  /// As `ensure`, but a child that exists is left as it is: for a generated password, or a claim that others resize.
  nlohmann::json ensure_once(const resource& of, nlohmann::json child, const ensure_options& how = {});
  /// Deletes the children of that kind that this controller has ensured for `object` before, under that field manager,
  /// and has not in this call. Gives their number. Needs the right to `delete`.
  std::size_t prune(const resource& of, const std::string& field_manager = "tenure");

  resource kind;            ///< The controller's, in the object's namespace.
  object_key key;           ///< The object's namespace and name.
  nlohmann::json object;    ///< This call's own copy, from the cache.
  client api;               ///< Bound to the term. The cache shows what it writes as soon as the call returns.
  kubernetes::cache cache;  ///< The controller's.
  tenure::term term;        ///< In which this call runs. With shards, that of the key's Lease.

 private:
  friend detail::kube::reconcile_call;

  /// `found` is null if there is no such object.
  request(resource of, object_key named, nlohmann::json found, const tenure::term& during,
          std::shared_ptr<detail::kube::reconcile_call> call);
  void take(nlohmann::json found);
  [[nodiscard]] response write_status_over_new_metadata(const nlohmann::json& changes) const;

  std::shared_ptr<detail::kube::reconcile_call> call_;
  bool is_deleted_ = false;
  bool has_left_ = false;
  nlohmann::json stored_;  // The parts of the object that its status was made from, and that status.
};

}  // namespace tenure::kubernetes

namespace tenure::detail::kube {

/// A lagging cache brings about a few conflicts in a row, so nobody is told of so many.
inline constexpr unsigned routine_failures = 5;

/// What may be called with a `Request`, and gives a `result` or nothing.
template <class Reconcile, class Request>
concept reconciles = std::invocable<Reconcile&, Request&> &&
                     (std::is_void_v<std::invoke_result_t<Reconcile&, Request&>> ||
                      std::same_as<std::invoke_result_t<Reconcile&, Request&>, kubernetes::result>);

/// What a reconciler answers, which is `done` if it gives nothing.
template <class Request, reconciles<Request> Reconcile>
kubernetes::result result_of(Reconcile& reconcile, Request& asked) {
  if constexpr (std::is_void_v<std::invoke_result_t<Reconcile&, Request&>>) {
    std::invoke(reconcile, asked);
    return kubernetes::done;
  } else {
    return std::invoke(reconcile, asked);
  }
}

}  // namespace tenure::detail::kube

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/controller/reconcile.ipp>
#endif
