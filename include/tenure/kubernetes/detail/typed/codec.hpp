#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <stdexcept>
#include <string>
#include <utility>

#include <tenure/election/duration_text.hpp>
#include <tenure/kubernetes/detail/cache/stored_object.hpp>
#include <tenure/kubernetes/detail/typed/description.hpp>

// Between a described type and JSON. It checks what the server would, and a member that is null counts as absent.
// No message quotes a value, which may be a secret. What needs no type is in fields.ipp.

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

struct conditions_codec {
  static void read(packed_value from, kubernetes::conditions& into, const place& at);
  static json write(const kubernetes::conditions& from, std::int64_t generation);
};

template <described_enum T>
inline constexpr auto enumerators_of = tenure_enumerators(std::type_identity<T>{});

template <integer_field T>
inline constexpr std::int64_t greatest = std::in_range<std::int64_t>(std::numeric_limits<T>::max())
                                             ? static_cast<std::int64_t>(std::numeric_limits<T>::max())
                                             : INT64_MAX;

template <class T>
void read_value(packed_value from, T& into, const place& at);

template <described_struct T>
void read_struct(packed_value from, T& into, const place& at) {
  if (!at.expect(from, packed_value::tag::object, "an object")) return;
  for_each_field<T>([&]<class Field>(const Field& one) {
    const place inside{at, one.name()};
    const packed_value value = from[one.name()];
    if (value.is_null() && one.has(rule_kind::required)) inside.refuse("is required");
    if (value.is_null()) return;
    // What a struct leaves out has its own type's default, and not that of the member's initializer.
    if constexpr (described_struct<typename Field::type>) into.*Field::pointer = {};
    read_value(value, into.*Field::pointer, inside);
    if (one.least || one.most || one.has(rule_kind::pattern)) check_rules(value, one, inside);
  });
}

template <described_enum T>
void read_enum(packed_value from, T& into, const place& at) {
  std::string names;
  for (const auto& [value, identifier, given] : enumerators_of<T>) {
    const auto name = enumerator_name(identifier, given);
    if (from.text() == name) {
      into = value;
      return;
    }
    names.append(names.empty() ? "" : ", ").append(name);
  }
  at.refuse("must be one of " + names);
}

template <scalar_field T>
void read_scalar(packed_value from, T& into, const place& at) {
  using tag = packed_value::tag;
  if constexpr (std::same_as<T, bool>) {
    if (from.type() == tag::yes || at.expect(from, tag::no, "true or false")) into = from.type() == tag::yes;
  } else if constexpr (integer_field<T>) {
    if (const auto number = read_integer(from, std::numeric_limits<T>::min(), greatest<T>, at))
      into = static_cast<T>(*number);
  } else if constexpr (std::floating_point<T>) {
    if (const auto number = read_number(from, at)) into = static_cast<T>(*number);
  } else if constexpr (std::same_as<T, std::string>) {
    if (at.expect(from, tag::text, "a string")) into = from.text().value();
  } else if constexpr (described_enum<T>) {
    read_enum(from, into, at);
  } else if constexpr (duration_field<T>) {
    if (const auto span = read_duration(from, at)) into = std::chrono::ceil<T>(*span);
  } else if constexpr (timestamp_field<T>) {
    if (const auto time = read_timestamp(from, at)) into = std::chrono::floor<typename T::duration>(*time);
  } else if constexpr (std::same_as<T, kubernetes::quantity>) {
    if (auto text = read_quantity(from, at)) into.text = std::move(*text);
  } else if (const auto text = from.text()) {
    into = std::string{*text};
  } else if (const auto number = read_integer(from, INT64_MIN, INT64_MAX, at)) {
    into = *number;
  }
}

/// A value of the wrong type leaves `into` as it is. One that only breaks a rule is taken, and refused as well.
template <class T>
void read_value(packed_value from, T& into, const place& at) {
  if constexpr (std::same_as<T, json>) {
    into = from.unpack();
  } else if constexpr (std::same_as<T, kubernetes::conditions>) {
    conditions_codec::read(from, into, at);
  } else if constexpr (scalar_field<T>) {
    read_scalar(from, into, at);
  } else if constexpr (optional_field<T>) {
    read_value(from, into.emplace(typename T::value_type{}), at);
  } else if constexpr (list_field<T>) {
    if (!at.expect(from, packed_value::tag::array, "a list")) return;
    into.clear();
    from.for_each_element([&](packed_value element) {
      const place inside{at, into.size()};
      typename T::value_type next{};
      read_value(element, next, inside);
      into.push_back(std::move(next));
    });
  } else if constexpr (map_field<T>) {
    if (!at.expect(from, packed_value::tag::object, "an object")) return;
    into.clear();
    from.for_each_member([&](std::string_view name, packed_value value) {
      if (!value.is_null()) read_value(value, into[std::string{name}], place{at, name});
    });
  } else {
    read_struct(from, into, at);
  }
}

/// `generation` is the object's, for the conditions that have been set.
template <class T>
json write_value(const T& value, std::int64_t generation = 0);

template <class T>
constexpr bool has_required_field() {
  return !all_fields<T>([](const field_rules& it) { return !it.has(rule_kind::required); });
}

/// Whether `written` says nothing: it is empty or unset, or a struct whose required fields nobody has filled in.
template <class T>
bool is_blank(const json& written) {
  if constexpr (timestamp_field<T> || has_required_field<T>()) {
    return written == write_value(T{});
  } else if constexpr (described_struct<T> || optional_field<T> || std::same_as<T, json>) {
    return written.is_null();
  } else {
    return written.is_string() ? written.get_ref<const std::string&>().empty() : written.empty();
  }
}

/// It leaves out a blank member that need not be there, and whose default is blank too.
template <described_struct T>
json write_struct(const T& value, std::int64_t generation) {
  json members = json::object();
  for_each_field<T>([&]<class Field>(const Field& one) {
    using type = typename Field::type;
    json written = write_value(value.*Field::pointer, generation);
    const bool is_needless =
        !one.has(rule_kind::required) && is_blank<type>(written) && is_blank<type>(write_value(T{}.*Field::pointer));
    if (!written.is_null() && !is_needless) members[std::string{one.name()}] = std::move(written);
  });
  return members;
}

template <class T>
json write_value(const T& value, [[maybe_unused]] std::int64_t generation) {
  if constexpr (std::same_as<T, kubernetes::conditions>) {
    return conditions_codec::write(value, generation);
  } else if constexpr (described_struct<T>) {
    return write_struct(value, generation);
  } else if constexpr (described_enum<T>) {
    const auto found = std::ranges::find(enumerators_of<T>, value, &enumerator<T>::value);
    if (found == enumerators_of<T>.end())
      throw std::invalid_argument{"an enum has a value that TENURE_ENUM does not name"};
    return enumerator_name(found->identifier, found->given);
  } else if constexpr (duration_field<T>) {
    return format_duration(std::chrono::ceil<duration>(value));
  } else if constexpr (timestamp_field<T>) {
    return timestamp_text(value);
  } else if constexpr (optional_field<T>) {
    return value ? write_value(*value, generation) : json{};
  } else if constexpr (list_field<T>) {
    json all = json::array();
    for (const typename T::value_type& each : value) all.push_back(write_value(each, generation));
    return all;
  } else if constexpr (map_field<T>) {
    json all = json::object();
    for (const auto& [name, each] : value) all[name] = write_value(each, generation);
    return all;
  } else {
    return value;
  }
}

/// Gives the first flaw, which begins with a path from `name`, or nothing. An absent struct is read as an empty one.
template <class T>
std::string read_json(const json& from, T& into, std::string_view name) {
  std::string flaw;
  const auto bytes = pack(from.is_null() && described_struct<T> ? json::object() : from);
  read_value(packed_value{bytes.data()}, into, place{flaw, name});
  return flaw;
}

/// `value`, in an expression that depends on `Json`, and so is not compiled before that is known.
template <class Json, class T>
const T& once_given(const T& value) {
  return value;  // NOLINT(bugprone-return-const-ref-from-parameter): it is used within the caller's expression.
}

template <class T>
void read_or_throw(const json& from, T& into) {
  into = T{};
  if (const auto flaw = read_json(from, into, {}); !flaw.empty()) throw std::invalid_argument{flaw};
}

/// For the cache's reads into a struct.
template <class T>
std::string read_stored(const stored_object& from, T& into) {
  static_assert(described_struct<T>, "the cache reads only into a struct that TENURE_FIELDS describes");
  std::string flaw;
  if constexpr (described_struct<T>) read_struct(from.value(), into, place{flaw, {}});
  return flaw;
}

}  // namespace tenure::detail::kube
