#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <nlohmann/json.hpp>

#include <tenure/election/time.hpp>
#include <tenure/kubernetes/objects.hpp>

// The types of fields that Kubernetes has, and C++ does not.

namespace tenure::detail::kube {
class place;
class packed_value;
}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

/// A point in time, stored as RFC 3339. Its zero counts as unset.
using timestamp = wall_time;

/// An amount, such as `500m` or `2Gi`.
struct quantity {
  std::string text = "0";  ///< As it was written.

  /// In plain units, so that `1Ki` is 1024. Throws `std::invalid_argument` if the text is no quantity.
  [[nodiscard]] double value() const;

  /// Compares the texts. To compare the amounts, use `value`.
  friend bool operator==(const quantity&, const quantity&) = default;

  /// For nlohmann_json.
  friend void to_json(nlohmann::json& out, const quantity& amount) { out = amount.text; }
};

/// A number or a text, such as a port's number or its name.
struct int_or_string : std::variant<std::int64_t, std::string> {
  using variant::variant;

  /// For nlohmann_json.
  friend void to_json(nlohmann::json& out, const int_or_string& either) {
    out = either.index() == 0 ? nlohmann::json(std::get<0>(either)) : nlohmann::json(std::get<1>(either));
  }
};

/// The conditions of a status, one of each type.
class conditions {
 public:
  /// As `set_condition`: its `observedGeneration` becomes the object's, and its `lastTransitionTime` changes only with
  /// its status. False if it was so already.
  bool set(const condition& wanted);

  /// The condition of that type, if there is one.
  [[nodiscard]] std::optional<condition> find(std::string_view type) const;

  /// False if there was no condition of that type.
  bool remove(std::string_view type);

  /// For the library's codec.
  void read(detail::kube::packed_value from, const detail::kube::place& at);

  /// For the library's codec. A `generation` of 0 is unknown.
  [[nodiscard]] nlohmann::json write(std::int64_t generation) const;

 private:
  struct entry {
    condition value{};
    std::optional<timestamp> changed_at{};
    std::int64_t observed_generation = 0;
    bool was_set = false;  // Since it was read.
  };

  std::vector<entry> entries_{};
};

}  // namespace tenure::kubernetes

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/typed/field_types.ipp>
#endif
