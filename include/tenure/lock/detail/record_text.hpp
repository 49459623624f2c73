#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include <tenure/detail/text/split.hpp>
#include <tenure/election/failure.hpp>
#include <tenure/election/record.hpp>
#include <tenure/election/timestamp.hpp>
#include <tenure/text.hpp>

namespace tenure::detail {

/// A record as the file and etcd locks store it. docs/formats.md describes the text.
struct record_text {
  static constexpr std::size_t most_bytes = std::size_t{1} << 20U;
  static constexpr std::string_view magic = "tenure-lock ";

  record value{};
  std::optional<std::uint64_t> version{};  ///< Only where the store has no versions of its own.
  std::string other_lines{};               ///< Comments and unknown fields, which a write keeps.

  friend bool operator==(const record_text&, const record_text&) = default;
};

/// The lines that hold a record's annotations, where it has any. A reader that does not know one keeps it.
inline constexpr std::array<std::pair<std::string_view, std::string term_annotations::*>, 4> annotation_lines{
    {{"tenure-note", &term_annotations::note},
     {"tenure-handover", &term_annotations::handover},
     {"tenure-shards", &term_annotations::shards},
     {"tenure-heartbeat", &term_annotations::heartbeat}}};

inline std::string encode_record(const record_text& stored) {
  const auto& value = stored.value;
  const auto time = [](const std::optional<wall_time>& at) { return at ? format_timestamp(*at) : "none"; };
  std::string text = std::string{record_text::magic} + "1\n" + stored.other_lines;
  for (const auto& [name, member] : annotation_lines) {
    const auto& annotation = value.annotations.*member;
    if (!annotation.empty()) text += std::string{name} + ": " + in_quotes(annotation) + '\n';
  }
  if (stored.version) text += "version: " + std::to_string(*stored.version) + '\n';
  text += "lease-duration-seconds: " + std::to_string(value.lease_duration.count()) + '\n';
  text += "acquire-time: " + time(value.acquire_time) + '\n';
  text += "renew-time: " + time(value.renew_time) + '\n';
  text += "transitions: " + std::to_string(value.transitions) + '\n';
  text += "mark: " + (value.mark ? in_quotes(to_string(*value.mark)) : "none") + '\n';
  // A required field that ends in a quote comes last, so that no text cut short is a record.
  text += "holder: " + in_quotes(value.holder) + '\n';
  return text;
}

namespace record_fields {

/// Undoes `in_quotes`.
inline bool parse_quoted(std::string_view text, std::string& out) {
  if (!text.starts_with('"')) return false;
  for (text.remove_prefix(1); !text.empty() && text.front() != '"';) {
    unsigned char byte = 0;
    if (text.front() != '\\') {
      out += text.front();
      text.remove_prefix(1);
    } else if (text.starts_with("\\\\") || text.starts_with("\\\"")) {
      out += text[1];
      text.remove_prefix(2);
    } else if (text.starts_with("\\x") && text.size() >= 4 && parse_number(text.substr(2, 2), byte, 16)) {
      out += static_cast<char>(byte);
      text.remove_prefix(4);
    } else {
      return false;
    }
  }
  return text == "\"";
}

inline bool parse_time(std::string_view text, std::optional<wall_time>& out) {
  out = parse_timestamp(text);
  return out || text == "none";
}

/// False for any other line, and for a damaged one: that is kept as an unknown field, since no election depends on it.
inline bool parse_annotation(std::string_view name, std::string_view text, term_annotations& out) {
  for (const auto& [known, member] : annotation_lines) {
    std::string annotation;
    if (name != known || !parse_quoted(text, annotation)) continue;
    out.*member = std::move(annotation);
    return true;
  }
  return false;
}

struct field {
  std::string_view name;
  std::string_view form;
  bool (*parse)(std::string_view, record_text&);
};

inline constexpr std::array<field, 7> all{{
    {"version", "a whole number from 1 to 2^63 - 1",
     [](std::string_view text, record_text& out) {
       std::int64_t number = 0;
       const bool valid = parse_number(text, number) && number > 0;
       out.version = static_cast<std::uint64_t>(number);
       return valid;
     }},
    {"lease-duration-seconds", "a whole number from 0 to 2^31 - 1",
     [](std::string_view text, record_text& out) {
       std::int32_t number = 0;
       const bool valid = parse_number(text, number) && number >= 0;
       out.value.lease_duration = std::chrono::seconds{number};
       return valid;
     }},
    {"acquire-time", "an RFC 3339 time, or none",
     [](std::string_view text, record_text& out) { return parse_time(text, out.value.acquire_time); }},
    {"renew-time", "an RFC 3339 time, or none",
     [](std::string_view text, record_text& out) { return parse_time(text, out.value.renew_time); }},
    {"transitions", "a whole number that fits 32 bits",
     [](std::string_view text, record_text& out) { return parse_number(text, out.value.transitions); }},
    {"mark", "text in double quotes, or none",
     [](std::string_view text, record_text& out) {
       std::string mark;
       const bool valid = text == "none" || parse_quoted(text, mark);
       out.value.mark = parse_mark(mark);
       return valid;
     }},
    {"holder", "text in double quotes",
     [](std::string_view text, record_text& out) { return parse_quoted(text, out.value.holder); }},
}};

/// Why `line` is not the first line of a record in the format that this release reads; empty if it is.
inline std::string heading_fault(std::string_view line) {
  if (line.starts_with("\xFF\xFE") || line.starts_with("\xFE\xFF")) return "it is UTF-16, and must be UTF-8";
  unsigned format = 0;
  if (!line.starts_with(record_text::magic) || !parse_number(trimmed(line.substr(record_text::magic.size())), format)) {
    return "it does not start with the line \"tenure-lock 1\"";
  }
  if (format == 1) return {};
  return "it is in format " + std::to_string(format) + ", and this release of Tenure reads only format 1";
}

}  // namespace record_fields

/// Reads what `encode_record` writes, also as an editor may save it. `where` names the text in a failure.
inline std::variant<record_text, failure> decode_record(std::string_view text, const std::string& where) {
  namespace fields = record_fields;
  const auto corrupt = [&](const std::string& why) {
    return failure{errc::corrupt,
                   where + " cannot be read: " + why + ". It is left as it is; repair it, or delete it if it is unused",
                   false};
  };
  if (text.empty()) return corrupt("it is empty");
  if (text.size() > record_text::most_bytes) return corrupt("it is larger than 1 MiB");
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);

  record_text stored;
  bool has_heading = false;
  std::array<bool, fields::all.size()> seen{};
  for (std::size_t number = 1; !text.empty(); ++number) {
    const auto line = trimmed(take_field(text, '\n'));
    const auto at_line = [&](const std::string& why) { return corrupt("line " + std::to_string(number) + why); };
    if (line.empty()) continue;
    const bool comment = line.starts_with('#');
    if (!comment && !std::exchange(has_heading, true)) {
      if (const auto fault = fields::heading_fault(line); !fault.empty()) return corrupt(fault);
      continue;
    }
    const auto colon = line.find(':');
    if (!comment && colon == std::string_view::npos) return at_line(" is not \"name: value\"");
    const auto name = trimmed(line.substr(0, colon));
    const auto* const field =
        std::find_if(fields::all.begin(), fields::all.end(), [&](const auto& known) { return known.name == name; });
    if (field == fields::all.end()) {
      if (fields::parse_annotation(name, trimmed(line.substr(colon + 1)), stored.value.annotations)) continue;
      stored.other_lines.append(line) += '\n';
    } else if (std::exchange(seen.at(static_cast<std::size_t>(field - fields::all.begin())), true)) {
      return at_line(" repeats " + std::string{name});
    } else if (!field->parse(trimmed(line.substr(colon + 1)), stored)) {
      return at_line(": " + std::string{name} + " must be " + std::string{field->form});
    }
  }
  for (std::size_t i = 1; i < seen.size(); ++i) {  // All but the version.
    if (!seen.at(i)) return corrupt("it has no " + std::string{fields::all.at(i).name});
  }
  return stored;
}

/// The text to store, unless it could not be read back: that would lock every candidate out.
inline std::variant<std::string, failure> encode_checked(const record_text& stored, const std::string& where) {
  auto text = encode_record(stored);
  if (std::holds_alternative<record_text>(decode_record(text, where))) return text;
  return failure{errc::rejected, where + " cannot hold this record: it is over 1 MiB, or a number is out of range",
                 false};
}

}  // namespace tenure::detail
