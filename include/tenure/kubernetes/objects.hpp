#pragma once

#include <compare>
#include <concepts>
#include <optional>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

// What all Kubernetes objects have in common: names, owners, finalizers and conditions. Nothing here sends a request,
// and a member that is missing, or has the wrong type, counts as empty.

namespace tenure::kubernetes {

/// Names an object of a known kind.
struct object_key {
  std::string namespace_name{};  ///< Empty for a kind that has no namespace.
  std::string name{};            ///< Its `metadata.name`.

  /// By namespace, and then by name.
  friend auto operator<=>(const object_key&, const object_key&) = default;
};

/// `namespace/name`, or the name alone. This is the text that `shard_of` is given.
[[nodiscard]] std::string to_string(const object_key& key);

/// The object's namespace and name.
[[nodiscard]] object_key key_of(const nlohmann::json& object);

/// Whether someone has deleted the object, and it stays only for its finalizers or its grace period.
[[nodiscard]] bool being_deleted(const nlohmann::json& object);

/// Whether `metadata.finalizers` lists `finalizer`.
[[nodiscard]] bool has_finalizer(const nlohmann::json& object, std::string_view finalizer);

/// The owner reference that names the object's controller, or null.
[[nodiscard]] nlohmann::json controller_of(const nlohmann::json& object);

/// Whether `owner` is the controller of `object`. An earlier owner of the same name is not.
[[nodiscard]] bool is_controlled_by(const nlohmann::json& object, const nlohmann::json& owner);

/// Makes `owner` the controller of `child`, which Kubernetes then deletes with it. A child without a namespace gets
/// the owner's. False if nothing changed. Throws `std::invalid_argument` if the child has another controller or is not
/// in its owner's namespace, as a ClusterRole is not, or if `owner` did not come from the server.
bool set_controller(nlohmann::json& child, const nlohmann::json& owner);

/// The same for a further owner, which is not the controller. The child is deleted with its last owner.
bool add_owner(nlohmann::json& child, const nlohmann::json& owner);

/// True, false, or nothing for `Unknown`. It is used like a `std::optional<bool>`, but takes no text: that would take
/// `"False"` for true.
class condition_status {
 public:
  /// Unknown.
  constexpr condition_status(std::nullopt_t /*unknown*/ = std::nullopt) noexcept {}
  /// From a `bool`, or from an optional one.
  template <class Truth>
    requires std::integral<Truth> || std::same_as<Truth, std::optional<bool>>
  constexpr condition_status(Truth truth) noexcept : truth_{truth} {}

  /// As an optional.
  constexpr operator std::optional<bool>() const noexcept { return truth_; }
  /// Whether it is known.
  [[nodiscard]] constexpr bool has_value() const noexcept { return truth_.has_value(); }
  /// The same.
  constexpr explicit operator bool() const noexcept { return has_value(); }
  /// Throws `std::bad_optional_access` if it is unknown.
  [[nodiscard]] constexpr bool value() const { return truth_.value(); }
  /// The same.
  [[nodiscard]] constexpr bool operator*() const { return value(); }
  /// Gives `unknown` if it is.
  [[nodiscard]] constexpr bool value_or(bool unknown) const noexcept { return truth_.value_or(unknown); }

  /// Whether both are the same.
  friend constexpr bool operator==(condition_status, condition_status) = default;
  /// The same, beside an optional.
  friend constexpr bool operator==(const condition_status& a, const std::optional<bool>& b) { return a.truth_ == b; }
  /// The same, beside a truth.
  friend constexpr bool operator==(const condition_status& a, bool b) { return a.truth_ == b; }
  /// Whether it is unknown.
  friend constexpr bool operator==(const condition_status& a, std::nullopt_t /*unknown*/) { return !a.truth_; }

 private:
  std::optional<bool> truth_;
};

/// One of an object's `status.conditions`.
struct condition {
  std::string type{};         ///< Such as `Ready`.
  condition_status status{};  ///< Nothing means `Unknown`.
  std::string reason{};       ///< One word, in CamelCase.
  std::string message{};      ///< For people. It is cut to 32 KiB, which is all that a CRD usually allows.

  /// Compares every member.
  friend bool operator==(const condition&, const condition&) = default;
};

/// Sets a condition in `object`, with the object's generation as its `observedGeneration`. Its `lastTransitionTime`
/// changes only with its status. False if nothing changed.
bool set_condition(nlohmann::json& object, const condition& wanted);

/// The condition of that type, if the object has one.
[[nodiscard]] std::optional<condition> find_condition(const nlohmann::json& object, std::string_view type);

/// False if the object had no condition of that type.
bool remove_condition(nlohmann::json& object, std::string_view type);

}  // namespace tenure::kubernetes

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/controller/objects.ipp>
#endif
