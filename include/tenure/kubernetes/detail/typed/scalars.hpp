#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <tenure/election/time.hpp>
#include <tenure/kubernetes/detail/cache/packed_value.hpp>
#include <tenure/kubernetes/detail/typed/field_rules.hpp>

// Reads single values and checks rules, as the server would. No message quotes a value, which may be a secret.

namespace tenure::detail::kube {

/// Where in an object a value is being read. The first flaw is kept, and reading goes on.
class place {
 public:
  place(std::string& flaw, std::string_view name) noexcept : flaw_{flaw}, name_{name} {}
  place(const place& parent, std::string_view name) noexcept : flaw_{parent.flaw_}, parent_{&parent}, name_{name} {}
  place(const place& parent, std::size_t index) noexcept : flaw_{parent.flaw_}, parent_{&parent}, index_{index} {}

  /// `why` continues a sentence that starts with the path.
  void refuse(std::string_view why) const;

  /// Refuses the value unless it has that type.
  [[nodiscard]] bool expect(packed_value value, packed_value::tag type, std::string_view name) const {
    if (value.type() != type) refuse(std::string{"must be "}.append(name));
    return value.type() == type;
  }

 private:
  [[nodiscard]] std::string path() const;

  std::string& flaw_;
  const place* parent_ = nullptr;
  std::string_view name_;
  std::optional<std::size_t> index_;
};

inline constexpr std::string_view quantity_pattern =
    R"(^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$)";

/// Go's durations, as far as they surely fit into 64 bits of nanoseconds.
inline constexpr std::string_view duration_pattern =
    R"(^-?(0|([0-9]{1,5}(\.[0-9]{1,9})?h|[0-9]{1,7}(\.[0-9]{1,9})?m|[0-9]{1,9}(\.[0-9]{1,9})?(s|ms|us|)"
    "\xC2\xB5"
    R"(s|ns)){1,6})$)";

/// The server's `date-time` alone is laxer than RFC 3339.
inline constexpr std::string_view timestamp_pattern =
    R"(^[0-9-]{10}T[0-9:]{8}(\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$)";

// Each of these gives nothing for a value that it has refused.
std::optional<std::int64_t> read_integer(packed_value from, std::int64_t least, std::int64_t most, const place& at);
std::optional<double> read_number(packed_value from, const place& at);
std::optional<std::string> read_quantity(packed_value from, const place& at);
std::optional<duration> read_duration(packed_value from, const place& at);
std::optional<wall_time> read_timestamp(packed_value from, const place& at);

/// Without a fraction if it has none.
std::string timestamp_text(wall_time time);

/// `pattern` must live for ever. Throws `std::logic_error` if it is not valid.
bool matches_pattern(std::string_view pattern, std::string_view text);

/// The bounds and the pattern.
void check_rules(packed_value value, const field_rules& rules, const place& at);

/// The bytes of a `packed_value`. Throws `std::invalid_argument` for a value that is past a limit.
std::string pack(const json& value);

/// `given`, or else `identifier` in UpperCamelCase.
std::string enumerator_name(std::string_view identifier, std::string_view given);

}  // namespace tenure::detail::kube

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/typed/scalars.ipp>
#endif
