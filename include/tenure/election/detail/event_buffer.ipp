#pragma once

#include <tenure/detail/config.hpp>
#include <tenure/election/detail/event_buffer.hpp>
#include <tenure/election/duration_text.hpp>
#include <tenure/text.hpp>

namespace tenure::detail {

TENURE_INLINE void event_buffer::say(event_kind kind, std::string message, const fencing_token& token,
                                     std::vector<event_field> fields) {
  events_.push_back({.kind = kind, .message = std::move(message), .token = token, .fields = std::move(fields)});
}

TENURE_INLINE void event_buffer::name_leader(const std::string& leader) {
  if (leader == leader_) return;
  leader_ = leader;
  say(event_kind::new_leader, leader.empty() ? "nobody leads" : in_quotes(leader) + " leads");
  events_.back().leader = leader;
}

TENURE_INLINE void event_buffer::report(std::string_view operation, const failure& fault, instant now) {
  if (!faults_.allows(now, {operation, fault.code})) return;
  say(event_kind::error, "cannot " + std::string{operation} + ": " + fault.message, {},
      {{"operation", std::string{operation}}});
  events_.back().error = fault;
}

TENURE_INLINE void event_buffer::remark_on(const record& seen, const std::string& identity,
                                           std::chrono::seconds own_duration) {
  std::pair term{seen.acquire_time, seen.lease_duration};
  if (seen.holder.empty() || std::exchange(remarked_, term) == term) return;
  if (seen.holder == identity) {
    say(event_kind::warning,
        "another process holds the lease under the same identity " + in_quotes(identity) +
            "; waiting for it as for any rival",
        {}, {{"holder", seen.holder}});
  }
  if (seen.lease_duration > std::max<std::chrono::seconds>(own_duration, std::chrono::hours{1})) {
    say(event_kind::warning,
        in_quotes(seen.holder) + " holds the lease with an absurd duration of " + format_duration(seen.lease_duration) +
            "; a takeover would wait that long",
        {}, {{"holder", seen.holder}});
  }
}

}  // namespace tenure::detail
