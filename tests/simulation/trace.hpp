#pragma once

// The words of a trace.

#include <string>

#include "model.hpp"

namespace simulation {

inline std::string seconds_text(duration span) { return std::to_string(std::chrono::duration<double>{span}.count()); }

inline std::string text(const record& value) {
  const auto renewed = value.renew_time ? seconds_text(*value.renew_time - local_clock{}.read({}).wall) : "never";
  std::string words = "{" + in_quotes(value.holder) + " for " + std::to_string(value.lease_duration.count()) +
                      "s, renewed " + renewed + ", transitions " + std::to_string(value.transitions);
  if (!value.mark) return words + ", no mark}";
  auto mark = *value.mark;
  mark.nonce %= 10'000;
  words += ", " + to_string(mark).substr(3);
  for (const auto& annotation : {value.annotations.note, value.annotations.handover, value.annotations.heartbeat}) {
    if (!annotation.empty()) words += ", " + annotation;
  }
  return words + "}";
}

inline std::string text(const state& seen) {
  return seen.value ? "v" + std::to_string(seen.version) + ' ' + text(*seen.value) : "no record";
}

inline std::string text(const message& letter) {
  const auto number = " #" + std::to_string(letter.id);
  if (const auto* asked = letter.as<request>()) {
    if (asked->kind == request_kind::read) return "read" + number;
    if (asked->kind == request_kind::history) return "history" + number + " before v" + std::to_string(asked->expected);
    if (asked->kind == request_kind::create) return "create" + number;
    return "replace" + number + " of v" + std::to_string(asked->expected);
  }
  if (const auto* answer = letter.as<read_answer>()) return "answer" + number + ": " + text(answer->seen);
  if (const auto* report = letter.as<watch_report>()) return "watch report: " + text(report->seen);
  if (const auto* refused = letter.as<refusal>()) {
    return (refused->of == request_kind::none ? "broken watch" : "failure" + number) + ", retry after " +
           format_duration(refused->fault.retry_after);
  }
  const auto& result = letter.as<write_answer>()->result;
  if (const auto* write = std::get_if<written>(&result)) return "answer" + number + ": v" + write->version.to_string();
  return "answer" + number + (std::holds_alternative<conflict>(result) ? ": conflict" : ": absent");
}

inline std::string text(const machine_settings& s, const local_clock& clock) {
  const auto& t = s.timings;
  return in_quotes(s.identity) + ' ' + format_duration(t.lease_duration) + '/' + format_duration(t.renew_deadline) +
         '/' + format_duration(t.retry_period) + ", drift " + std::to_string(clock.drift) + "/1000" +
         (s.campaign ? "" : ", follows") + (s.rejoin ? ", rejoins" : "") + (s.releases ? "" : ", lets expire") +
         (s.waits_for_work ? "" : ", detaches") + (s.can_watch ? "" : ", polls") + (s.predecessor ? ", resumes" : "") +
         (s.tries_before_watching ? ", tries before watching" : "") + (s.wall_clock_skew ? ", trusts wall clocks" : "");
}

}  // namespace simulation
