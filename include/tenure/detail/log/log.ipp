#pragma once

#include <utility>

#include <tenure/detail/config.hpp>
#include <tenure/detail/os/stderr.hpp>
#include <tenure/detail/text/json_string.hpp>
#include <tenure/election/duration_text.hpp>
#include <tenure/log.hpp>

namespace tenure {
namespace detail {

/// Writes one JSON object for a log line. The core links no JSON library, and a log needs no more than this.
class json_object {
 public:
  void add(std::string_view name, std::string_view value) { add_raw(name, string_literal(value)); }
  void add(std::string_view name, std::int64_t value) { add_raw(name, std::to_string(value)); }
  void add(std::string_view name, duration value) { add_raw(name, in_seconds(value)); }
  void add(std::string_view name, const json_object& value) { add_raw(name, value.text()); }

  [[nodiscard]] std::string text() const { return '{' + members_ + '}'; }

 private:
  void add_raw(std::string_view name, const std::string& value) {
    if (!members_.empty()) members_ += ',';
    members_ += string_literal(name) + ':' + value;
  }

  static std::string string_literal(std::string_view text) {
    std::string out;
    append_string(out, text);
    return out;
  }

  /// Exact, and without floating point, whose decimal mark would follow the locale.
  static std::string in_seconds(duration span) {
    const auto raw = static_cast<std::uint64_t>(span.count());
    return span.count() < 0 ? '-' + decimal_text(0 - raw, std::nano::den) : decimal_text(raw, std::nano::den);
  }

  std::string members_;
};

}  // namespace detail

TENURE_INLINE void set_log_format(log_format format) noexcept {
  detail::stderr_is_json_v1 = format == log_format::json;
}

TENURE_INLINE log_format get_log_format() noexcept {
  return detail::stderr_is_json_v1 ? log_format::json : log_format::text;
}

TENURE_INLINE std::string to_string(const event& happened) {
  std::string line = "tenure ";
  if (!happened.lease.empty()) line += happened.lease + ' ';
  line += to_string(happened.kind);
  line += ": " + happened.message;
  return printable(line);
}

TENURE_INLINE std::string format_json(const event& happened, wall_time time) {
  detail::json_object line;
  line.add("time", format_timestamp(time));
  line.add("severity", to_string(happened.severity()));
  line.add("kind", to_string(happened.kind));
  line.add("message", happened.message);
  if (!happened.lease.empty()) line.add("lease", happened.lease);
  if (!happened.identity.empty()) line.add("identity", happened.identity);
  if (happened.kind == event_kind::new_leader) line.add("leader", happened.leader);
  // As text, since a token may be wider than the numbers that a reader of JSON keeps exact.
  if (happened.token != fencing_token{}) line.add("token", happened.token.to_string());
  if (happened.error) line.add("error", to_string(happened.error->code));
  if (!happened.fields.empty()) {
    detail::json_object fields;
    for (const auto& field : happened.fields) {
      std::visit([&](const auto& value) { fields.add(field.name, value); }, field.value);
    }
    line.add("fields", fields);
  }
  return line.text();
}

TENURE_INLINE void write_to_stderr(std::string_view text) noexcept { detail::stderr_writer_v1.write(text); }

TENURE_INLINE void log_to_stderr::operator()(const event& happened) const {
  const auto now = std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now());
  const bool as_json = get_log_format() == log_format::json;
  write_to_stderr((as_json ? format_json(happened, now) : format_timestamp(now) + ' ' + to_string(happened)) + '\n');
}

TENURE_INLINE void detail::log_directly(const std::string& line, const std::string& lease,
                                        std::vector<event_field> fields) {
  if (get_log_format() == log_format::text) return write_to_stderr(line + '\n');
  log_to_stderr{}({.kind = event_kind::error, .message = line, .lease = lease, .fields = std::move(fields)});
}

}  // namespace tenure
