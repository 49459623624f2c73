#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include <tenure/election/detail/beat_receiver.hpp>
#include <tenure/election/detail/beat_sender.hpp>
#include <tenure/election/detail/claim.hpp>
#include <tenure/election/detail/layout_tag.hpp>
#include <tenure/election/detail/wish.hpp>
#include <tenure/election/duration_text.hpp>
#include <tenure/election/mark.hpp>
#include <tenure/election/note.hpp>
#include <tenure/election/timestamp.hpp>
#include <tenure/lock/detail/record_text.hpp>
#include <tenure/resume/detail/format.hpp>

#include "property.hpp"

// The decoders of the core, which need no other library.
namespace fuzz {

namespace detail = tenure::detail;

inline bool duration_text(std::string_view input) {
  const tenure::duration any{std::max(number_in<std::int64_t>(input), -tenure::unbounded.count())};
  require(tenure::parse_duration(tenure::format_duration(any)) == any);
  const auto span = tenure::parse_duration(input);
  if (!span) return false;
  require(tenure::parse_duration(tenure::format_duration(*span)) == span);
  require(input.starts_with('-') ? span->count() <= 0 : span->count() >= 0);
  return true;
}

/// A zone can take a time out of the years that can be written.
inline bool is_writable(std::optional<tenure::wall_time> time) {
  using namespace std::chrono;
  return !time || (*time >= sys_days{year{0} / 1 / 1} && *time < sys_days{year{10000} / 1 / 1});
}

inline bool has_writable_times(const tenure::record& value) {
  return is_writable(value.acquire_time) && is_writable(value.renew_time);
}

inline bool timestamp(std::string_view input) {
  const tenure::wall_time any{std::chrono::microseconds{number_in<std::int64_t>(input)}};
  require(tenure::parse_timestamp(tenure::format_timestamp(any)).has_value());
  const auto time = tenure::parse_timestamp(input);
  if (!time || !is_writable(time)) return false;
  const auto written = tenure::format_timestamp(*time);
  require(tenure::parse_timestamp(written) == time);

  // The C library is a second opinion on the calendar and the zone.
  std::tm parts{};
  const auto zone = input.ends_with('Z') ? "Z" : input.substr(input.size() - 6);
  require(::strptime((std::string{input.substr(0, 19)} + std::string{zone}).c_str(), "%Y-%m-%dT%H:%M:%S%z", &parts) !=
          nullptr);
  const auto offset = parts.tm_gmtoff;
  require(::timegm(&parts) - offset == std::chrono::floor<std::chrono::seconds>(*time).time_since_epoch().count());
  return true;
}

inline bool version(std::string_view input) {
  const auto space = std::min(input.find(' '), input.size());
  const auto left = input.substr(0, space);
  const auto right = input.substr(std::min(space + 1, input.size()));
  const auto a = tenure::store_version::parse(left);
  const auto b = tenure::store_version::parse(right);
  if (!a || !b) return false;
  require(a->to_string() == left && b->to_string() == right);
  require((*a < *b) == (left.size() != right.size() ? left.size() < right.size() : left < right));
  require((*a == *b) == (left == right));
  return true;
}

inline bool mark(std::string_view input) {
  const tenure::term_mark any{.nonce = number_in<std::uint64_t>(input), .holder = std::string{input}};
  require(tenure::parse_mark(to_string(any)) == any);
  const auto found = tenure::parse_mark(input);
  if (!found) return false;
  require(found->transitions >= 0 && found->lease_duration.count() >= 0);
  require(tenure::parse_mark(to_string(*found)) == found);
  return true;
}

inline bool note(std::string_view input) {
  auto seen = detail::first_record({.nonce = 81, .holder = "a"}, {});
  const bool is_fit = input.size() <= tenure::max_note_bytes && detail::is_utf8(input);
  seen.annotations.note = detail::encode_note(81, input);
  require(tenure::note_of(seen) == (is_fit ? input : ""));
  seen.annotations.note = input;
  const auto found = tenure::note_of(seen);
  require(input.ends_with(found) && found.size() <= tenure::max_note_bytes && detail::is_utf8(found));
  ++seen.mark->nonce;
  require(found.empty() || tenure::note_of(seen).empty());
  return !found.empty();
}

inline bool handover(std::string_view input) {
  const detail::wish any{.nonce = number_in<std::uint64_t>(input), .to = std::string{input}};
  require(detail::parse_wish(encode_wish(any)) == any);
  const auto found = detail::parse_wish(input);
  if (!found || !is_writable(found->until)) return false;
  require(detail::parse_wish(encode_wish(*found)) == found);
  auto seen = detail::first_record({.nonce = found->nonce, .holder = "a"}, {});
  seen.annotations.handover = input;
  require(detail::wish_of(seen) == found);
  ++seen.mark->nonce;
  require(!detail::wish_of(seen));
  return true;
}

inline bool shard_layout(std::string_view input) {
  const auto plain = detail::first_record({.nonce = 81, .lease_duration = std::chrono::seconds{15}, .holder = "a"}, {});
  auto seen = detail::with_layout(plain, std::string{input}, std::chrono::seconds{33});
  const auto tag = detail::layout_tag_of(seen);
  require(tag && tag->layout == input && detail::is_kept(seen) && detail::without_layout(seen, *tag) == plain);
  seen.annotations.shards = input;
  const auto found = detail::layout_tag_of(seen);
  require(!found || input.ends_with(found->layout));
  ++seen.mark->nonce;
  require(!found || !detail::layout_tag_of(seen));
  return found.has_value();
}

inline bool heartbeat_notice(std::string_view input) {
  auto seen = detail::first_record({.nonce = 81, .holder = "a"}, {});
  seen.annotations.heartbeat = input;
  const auto found = detail::notice_of(seen);
  if (!found) return false;
  seen.annotations.heartbeat = to_string(*found);
  require(tenure::deputy_of(seen) == found->deputy && input.ends_with(found->deputy));
  ++seen.mark->nonce;
  require(!detail::notice_of(seen));
  return true;
}

/// Each message is also heard by a leader and by a standby, whose replies may be no larger.
inline bool heartbeat_datagram(std::string_view input) {
  std::string again;
  for (auto rest = input; const auto message = detail::take_message(rest);) {
    const auto before = again.size();
    append_message(again, *message);
    detail::beat_sender leader{message->term, "a", std::chrono::seconds{2}, 0};
    detail::beat_receiver standby{"b", std::chrono::seconds{2}, 1, [&] { return message->ticket; }};
    standby.see(detail::heartbeat_notice{.term = message->term | 1U});
    leader.hear({"c", *message}, {}, {});
    std::string replies;
    for (const auto& reply : {leader.plan({}, {}), standby.hear({"c", *message}, {})}) {
      if (reply) append_message(replies, reply->message);
    }
    require(replies.size() <= again.size() - before);
  }
  require(input.starts_with(again));
  return !again.empty();
}

inline bool quoting(std::string_view input) {
  const auto quoted = tenure::in_quotes(input);
  require(detail::is_utf8(quoted) && is_printable(quoted));
  require(std::ranges::none_of(quoted, [](unsigned char c) { return c < ' '; }));
  std::string unquoted;
  require(detail::record_fields::parse_quoted(quoted, unquoted) && unquoted == input);
  return detail::is_utf8(input);
}

/// The text of a lock file, and of an etcd value.
inline bool lock_file(std::string_view input) {
  const auto decoded = detail::decode_record(input, "the text");
  if (const auto* fault = std::get_if<tenure::failure>(&decoded)) {
    require(fault->code == tenure::errc::corrupt && is_printable(fault->message));
    return false;
  }
  const auto& stored = std::get<detail::record_text>(decoded);
  if (!has_writable_times(stored.value)) return false;
  const auto written = detail::encode_record(stored);
  require(std::get<detail::record_text>(detail::decode_record(written, "the text")) == stored);
  const auto cut_short = written.substr(0, number_in<std::size_t>(input) * input.size() % (written.size() - 1));
  require(std::holds_alternative<tenure::failure>(detail::decode_record(cut_short, "the text")));
  return true;
}

inline bool resume_file(std::string_view input) {
  static_cast<void>(detail::parse_resume_notes(input));
  // No mutation gets past the hash, so it is mended.
  const auto body = std::string{input.substr(0, input.find("\nend "))} + '\n';
  const auto notes = detail::parse_resume_notes(body + detail::resume_trailer(body));
  if (!notes) return false;
  auto written = detail::format_resume_notes(*notes);
  require(detail::parse_resume_notes(written) == notes);
  require(detail::parse_resume_notes(written + std::string{input}) == notes);  // A crash before the truncation.
  written[number_in<std::size_t>(body) * input.size() % written.size()] ^= 1;
  require(!detail::parse_resume_notes(written));
  return true;
}

}  // namespace fuzz
