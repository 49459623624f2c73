#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenure/election/detail/rate_limits.hpp>
#include <tenure/election/event.hpp>
#include <tenure/election/record.hpp>

namespace tenure::detail {

/// Turns what the state machine learns into events, and keeps quiet about what it has said already.
class event_buffer {
 public:
  /// The events since they were last cleared.
  [[nodiscard]] std::vector<event>& events() { return events_; }
  [[nodiscard]] const std::string& leader() const { return leader_; }

  void say(event_kind kind, std::string message, const fencing_token& token = {}, std::vector<event_field> fields = {});

  void name_leader(const std::string& leader);

  /// Reports each kind of fault of each operation once a minute. `operation` is a literal.
  void report(std::string_view operation, const failure& fault, instant now);

  /// Warns, once for each term, of what is odd in a record that another process holds.
  void remark_on(const record& seen, const std::string& identity, std::chrono::seconds own_duration);

 private:
  std::vector<event> events_;
  std::string leader_;
  once_a_minute<std::pair<std::string_view, errc>> faults_;
  std::optional<std::pair<std::optional<wall_time>, std::chrono::seconds>> remarked_;
};

}  // namespace tenure::detail

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/election/detail/event_buffer.ipp>
#endif
