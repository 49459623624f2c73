#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>
#include <variant>

#include <tenure/election/detail/claim.hpp>
#include <tenure/election/result.hpp>
#include <tenure/election/timings.hpp>
#include <tenure/steps/holder.hpp>
#include <tenure/steps/result.hpp>
#include <tenure/text.hpp>

// What a step makes of a record, and what it writes. No clock and no store.
namespace tenure::detail {

/// A sentence for people.
inline std::string describe_holder(const record& seen) {
  using steps::holder_kind;
  switch (steps::kind_of_holder(seen)) {
    case holder_kind::nobody: return "nobody holds the lease";
    case holder_kind::elector: return "the lease is held by the elector " + in_quotes(seen.holder);
    case holder_kind::reservation:
      return "the lease was deleted or replaced, and is reserved by " + in_quotes(seen.holder) +
             " until its holder has stopped";
    case holder_kind::step:
    case holder_kind::foreign: break;
  }
  return "the lease is held by " + in_quotes(seen.holder);
}

inline steps::result failed_read(const failure& fault) {
  return {.outcome = steps::outcome::unreadable,
          .message = "cannot read the lease: " + printable(fault.message),
          .error = fault};
}

/// What somebody who holds nothing makes of a read.
inline steps::result onlookers_view(const read_result& read) {
  if (const auto* fault = std::get_if<failure>(&read)) return failed_read(*fault);
  const auto* seen = std::get_if<snapshot>(&read);
  if (seen == nullptr) return {.outcome = steps::outcome::absent, .message = "the lease does not exist"};
  return {.outcome = seen->value.holder.empty() ? steps::outcome::released : steps::outcome::held_by_other,
          .message = describe_holder(seen->value),
          .lease = *seen};
}

/// `ok` if steps under the name `holder` may continue or end what was read.
inline steps::result standing_of(const std::string& holder, const read_result& read) {
  auto view = onlookers_view(read);
  if (!view.lease || view.lease->value.holder != holder) return view;
  const auto kind = steps::kind_of_holder(view.lease->value);
  if (kind == steps::holder_kind::step || kind == steps::holder_kind::foreign) view.outcome = steps::outcome::ok;
  return view;
}

/// The outcome of writing `sent`. `done` is the message if it was applied.
inline steps::result outcome_of_write(const write_result& answer, const record& sent, std::string done) {
  using steps::outcome;
  if (const auto* applied = std::get_if<written>(&answer)) {
    return {.outcome = outcome::ok, .message = std::move(done), .lease = snapshot{sent, applied->version}};
  }
  if (const auto* fault = std::get_if<failure>(&answer)) {
    const bool open = fault->may_have_committed;
    return {.outcome = open ? outcome::unknown : outcome::unreadable,
            .message = (open ? "the write may or may not have been applied: " : "cannot write the lease: ") +
                       printable(fault->message),
            .error = *fault};
  }
  if (std::holds_alternative<absent>(answer)) return {.outcome = outcome::absent, .message = "the lease was deleted"};
  return {.outcome = outcome::conflict, .message = "the lease changed between the read and the write"};
}

/// client-go followers compare whole seconds, and a step cannot know how long the stored second has stood: another
/// process wrote it, perhaps by another wall clock. So each renewal moves to a later second.
inline record renewed_record(record held, wall_time now) {
  using std::chrono::seconds;
  // With the clock's fraction, so that a renewal after a backdating does not repeat a record that a standby has seen.
  const auto fraction = now - floor<seconds>(now);
  held.renew_time =
      held.renew_time ? std::max<wall_time>(now, floor<seconds>(*held.renew_time) + seconds{1} + fraction) : now;
  return held;
}

/// Only a step's own mark turns to released. Any other may still stand for a holder who has to be waited out.
inline record vacated_record(const record& held, wall_time now) {
  auto vacant = released_record(held.mark.value_or(term_mark{}), now);
  if (steps::kind_of_holder(held) != steps::holder_kind::step) vacant.mark = held.mark;
  vacant.transitions = held.transitions;
  return vacant;
}

/// Counted from the send, since a rival may have seen the write long before its reply arrived.
inline instant safe_until(instant sent_at, const record& sent) {
  const timings published{.lease_duration = sent.lease_duration};
  return after(sent_at, published.lease_duration - safety_margin(published));
}

inline void validate_period(duration period, const std::string& setting) {
  if (period < std::chrono::milliseconds{1} || period > std::chrono::hours{24}) {
    throw settings_error{"the " + setting + " (" + format_duration(period) + ") must be between 1ms and 24h"};
  }
}

/// A replace must move the version: one that leaves it where it was has restarted nobody's wait.
inline write_result demand_change(write_result answer, const store_version& expected) {
  if (answer == write_result{written{expected}}) return conflict{};
  return answer;
}

}  // namespace tenure::detail
