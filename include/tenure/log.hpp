#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <tenure/election/event.hpp>
#include <tenure/election/timestamp.hpp>
#include <tenure/text.hpp>

namespace tenure {

/// How `log_to_stderr` writes an event.
enum class log_format {
  text,  ///< The time, and then `to_string(event)`.
  json,  ///< `format_json`.
};

/// Sets the format of all that Tenure writes to stderr, for the whole process. At first it is text. Thread-safe.
void set_log_format(log_format format) noexcept;

/// What `set_log_format` has set.
[[nodiscard]] log_format get_log_format() noexcept;

/// One line without a newline, safe for a terminal: `tenure <lease> <kind>: <message>`.
[[nodiscard]] std::string to_string(const event& happened);

/// One JSON object on one line, without a newline and safe for a terminal. It has `time`, `severity`, `kind` and
/// `message`, and those of `lease`, `identity`, `leader`, `token`, `error` and `fields` that the event has.
[[nodiscard]] std::string format_json(const event& happened, wall_time time);

/// Writes `text` as it is, past stdio. Thread-safe. It drops the text if stderr takes nothing for a second.
void write_to_stderr(std::string_view text) noexcept;

/// The default observer: one timestamped, unbuffered line for each event, in the process's `log_format`. If stderr
/// takes nothing for a second, lines are dropped until it does, and then counted.
struct log_to_stderr {
  /// Writes the line. Thread-safe.
  void operator()(const event& happened) const;
};

namespace detail {

/// Logs an error that must not wait in an observer's queue. In a text log, `line` stands as it is.
void log_directly(const std::string& line, const std::string& lease, std::vector<event_field> fields = {});

}  // namespace detail

}  // namespace tenure

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/detail/log/log.ipp>
#endif
