#pragma once

#if !__has_include(<simdjson.h>)
#error "a cache needs simdjson 3.0 or later: install it, as libsimdjson-dev on Debian, and configure again"
#endif

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <bit>
#include <new>

#include <tenure/detail/config.hpp>
#include <tenure/kubernetes/detail/cache/metadata.hpp>
#include <tenure/kubernetes/detail/cache/stored_object.hpp>

namespace tenure::detail::kube {

/// Throws `past_limit` at the first value too many. simdjson takes memory for all before any can be counted.
class value_counter final : public json_reader {
 public:
  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool number_integer(std::int64_t /*value*/) override { return count(); }
  bool number_unsigned(std::uint64_t /*value*/) override { return count(); }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return count(); }
  bool string(std::string& /*value*/) override { return count(); }
  bool start_object(std::size_t /*size*/) override { return count(); }
  bool start_array(std::size_t /*size*/) override { return count(); }

 private:
  bool count() {
    if (++values_ > max_page_values) throw past_limit{too_many_values(max_page_values)};
    return true;
  }

  std::size_t values_ = 0;
};

/// Writes what simdjson has parsed as a `packed_value`. It keeps its buffers, so each thread has one.
class packer {
 public:
  simdjson::dom::parser parser;

  /// Valid until the next call. Throws `past_limit`.
  std::string_view pack(simdjson::dom::element root, bool keeps_managed_fields) {
    bytes_.clear();
    members_.clear();
    keeps_managed_fields_ = keeps_managed_fields;
    add(root, 0, false);
    return bytes_;
  }

 private:
  using tag = packed_value::tag;
  using type = simdjson::dom::element_type;

  struct named_value {
    std::string_view name;
    simdjson::dom::element value;
    std::size_t place;
  };

  void add_tag(tag first) { bytes_ += static_cast<char>(first); }

  template <class Number>
  void add_number(tag first, Number value) {
    add_tag(first);
    bytes_.append(std::bit_cast<std::array<char, sizeof value>>(value).data(), sizeof value);
  }

  void add_text(std::string_view text) {
    if (text.size() <= packed_value::longest_short_text) {
      add_tag(static_cast<tag>(static_cast<std::size_t>(tag::short_text) + text.size()));
    } else {
      add_number(tag::text, static_cast<packed_value::length>(text.size()));
    }
    bytes_ += text;
  }

  void add(simdjson::dom::element value, std::size_t depth, bool is_metadata) {
    const auto of = value.type();
    if (of == type::OBJECT || of == type::ARRAY) ++depth;
    check_depth(depth);
    switch (of) {
      case type::STRING: return add_text(value.get_string().value_unsafe());
      case type::BOOL: return add_tag(value.get_bool().value_unsafe() ? tag::yes : tag::no);
      case type::UINT64: return add_number(tag::natural, value.get_uint64().value_unsafe());
      case type::DOUBLE: return add_number(tag::real, value.get_double().value_unsafe());
      case type::INT64: {
        const std::int64_t number = value.get_int64().value_unsafe();
        return add_number(number < 0 ? tag::negative : tag::natural, number);
      }
      case type::ARRAY:
      case type::OBJECT: break;
      default: return add_tag(tag::null);
    }
    add_number(of == type::OBJECT ? tag::object : tag::array, packed_value::length{});
    const auto start = bytes_.size();
    if (of == type::OBJECT) {
      add_members(value.get_object().value_unsafe(), depth, is_metadata);
    } else {
      const simdjson::dom::array elements = value.get_array().value_unsafe();
      for (const auto element : elements) add(element, depth, false);
    }
    const auto size = static_cast<packed_value::length>(bytes_.size() - start);
    std::memcpy(&bytes_[start - sizeof size], &size, sizeof size);
  }

  /// Of two members with one name, the later counts.
  void add_members(simdjson::dom::object object, std::size_t depth, bool is_metadata) {
    const auto first = members_.size();
    for (const auto each : object) {
      const bool is_dropped = is_metadata && !keeps_managed_fields_ && each.key == "managedFields";
      if (!is_dropped) members_.push_back({each.key, each.value, members_.size()});
    }
    std::sort(members_.begin() + static_cast<std::ptrdiff_t>(first), members_.end(), [](const auto& a, const auto& b) {
      const int order = a.name.compare(b.name);
      return order != 0 ? order < 0 : a.place < b.place;
    });
    for (auto index = first, last = members_.size(); index < last; ++index) {
      const auto next = members_[index];
      if (index + 1 < last && members_[index + 1].name == next.name) continue;
      add_text(next.name);
      add(next.value, depth, depth == 1 && next.name == "metadata");
    }
    members_.resize(first);
  }

  std::string bytes_;
  std::vector<named_value> members_;  // Of all the objects that are open.
  bool keeps_managed_fields_ = false;
};

inline void read_identity(stored_object& into) {
  const auto metadata = into.metadata();
  const auto home = text_member(metadata, "namespace");
  into.key = (home.empty() ? "" : home + '/') + text_member(metadata, "name");
  into.uid = text_member(metadata, "uid");
  into.version = version_in(text_member(metadata, "resourceVersion"));
  if (const auto counted = metadata["generation"]; counted.type() == packed_value::tag::natural) {
    into.generation = counted.number<std::int64_t>();
  }
}

inline std::optional<std::string> decode_with(packer& tools, std::string_view text, stored_object& into,
                                              bool keeps_managed_fields) {
  if (text.empty()) return std::string{not_json};  // It may have no address, which simdjson would copy from.
  const bool may_have_too_many = text.size() > 2 * max_page_values;  // A value takes two bytes at least.
  if (may_have_too_many && !value_counter{}.read(text)) return std::string{not_json};
  simdjson::dom::element root;
  auto error = tools.parser.parse(text.data(), text.size()).get(root);
  if (error == simdjson::NUMBER_ERROR) {
    // simdjson refuses an integer of more than 64 bits, which is how Go writes a large float.
    json tree;
    if (auto flaw = parse_object(text, tree, max_page_values)) return flaw;
    error = tools.parser.parse(to_text(tree)).get(root);
  }
  if (error == simdjson::MEMALLOC) throw std::bad_alloc{};
  if (error == simdjson::DEPTH_ERROR) check_depth(max_depth + 1);
  if (error != simdjson::SUCCESS || !root.is_object()) return std::string{not_json};

  into.packed = tools.pack(root, keeps_managed_fields);
  if (into.metadata().type() != packed_value::tag::object) return std::string{no_metadata};
  read_identity(into);
  bool is_ensured = false;
  into.metadata()["annotations"].for_each_member([&](std::string_view name, packed_value /*value*/) {
    is_ensured = is_ensured || name.starts_with(applied_annotation);
  });
  if (!is_ensured) return std::nullopt;
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): a packed value holds its own size.
  into.packed_metadata = packed_value{tools.pack(root, true).data()}["metadata"].bytes();
  into.meets = std::make_shared<std::atomic<std::uint64_t>>();
  return std::nullopt;
}

TENURE_INLINE std::optional<std::string> decode_object(std::string_view text, stored_object& into,
                                                       bool keeps_managed_fields) {
  thread_local packer kept;
  packer own;  // A thread does not keep the buffers for a very large object.
  try {
    return decode_with(text.size() <= mebibyte ? kept : own, text, into, keeps_managed_fields);
  } catch (const past_limit& error) {
    return error.what();
  }
}

}  // namespace tenure::detail::kube
