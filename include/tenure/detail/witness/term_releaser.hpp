#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <tenure/election/detail/claim.hpp>
#include <tenure/election/detail/event_buffer.hpp>
#include <tenure/election/detail/jitter.hpp>
#include <tenure/election/detail/layout_tag.hpp>
#include <tenure/election/detail/machine_io.hpp>
#include <tenure/election/detail/watch_state.hpp>
#include <tenure/election/detail/wish.hpp>
#include <tenure/election/duration_text.hpp>
#include <tenure/text.hpp>

namespace tenure::detail {
namespace input {

/// The term's process is proved dead. The release is due after `delay`.
struct holder_died {
  duration delay;
};

}  // namespace input

/// Every decision about releasing one term for its dead holder. It follows the record while the holder lives, so that
/// the release is a single write. It never writes before `holder_died`, and then only over a record of that term.
///
/// Like the state machine, it reads no clock, starts no thread and opens no socket, and a copy goes on exactly as the
/// original would. It awaits one request at a time, but a late acknowledgement still counts.
class term_releaser {
 public:
  /// The write that began `term` must have been acknowledged.
  term_releaser(term_id term, bool can_watch, std::uint64_t seed, duration longest_request)
      : term_{term}, longest_request_{longest_request}, random_{seed}, watch_{can_watch} {}

  /// Takes a `tick`, an answer, a watch's report or `holder_died`. Asks only for reads, replaces and watches.
  template <class Input>
  actions step(const Input& happened, moment now) {
    out_ = {};
    now_ = now;
    if (!done()) on(happened);
    if (!done()) plan();
    return out_;
  }

  /// When the next `tick` is due. While the holder lives and the store answers, that is `never`.
  [[nodiscard]] instant wake_at() const { return wake_at_; }

  /// What to report. The caller clears it.
  [[nodiscard]] std::vector<event>& events() { return events_.events(); }

  // The request that the last step asked for.
  [[nodiscard]] std::uint64_t request_id() const { return request_.id; }
  [[nodiscard]] const store_version& expected_version() const { return expected_; }
  [[nodiscard]] const record& outgoing() const { return release_; }
  [[nodiscard]] std::uint64_t watch_id() const { return watch_.id(); }

  /// A write stays open after we have stopped waiting for it, so that a slow store can finish it beside the next.
  [[nodiscard]] duration request_limit() const {
    return request_.kind == request_kind::replace ? longest_request_ : request_.deadline - request_.sent;
  }

  [[nodiscard]] term_id term() const { return term_; }
  /// `never` while the holder lives.
  [[nodiscard]] instant release_at() const { return release_at_; }
  /// The store no longer shows the term, so nothing is left to do.
  [[nodiscard]] bool done() const { return !ending_.empty(); }
  /// Whether the releaser is done because the term was released, by whomever.
  [[nodiscard]] bool released() const { return released_; }
  /// Why it is done, for people.
  [[nodiscard]] const std::string& ending() const { return ending_; }
  /// Why the last request failed, if it did.
  [[nodiscard]] const std::optional<failure>& fault() const { return fault_; }

 private:
  struct request {
    request_kind kind = request_kind::none;
    std::uint64_t id = 0;
    instant sent;
    instant deadline;
  };

  void on(input::tick) {}

  void on(input::holder_died death) {
    if (std::exchange(holder_dead_, true)) return;
    release_at_ = after(now_.steady, death.delay);
    // Without a watch the holder has renewed unseen, and a write on what we know would only conflict.
    must_read_ = must_read_ || !watch_.is_live() || !shows_term(seen_->value);
    // Pauses and limits have grown while nothing was urgent, so they start again.
    if (std::exchange(failures_, 0) > 0) request_.kind = request_kind::none;
    retry_at_ = long_ago;
  }

  void on(const input::read_answered& answer) {
    if (answer.request_id != request_.id || request_.kind != request_kind::read) return;
    request_.kind = request_kind::none;
    if (const auto* fault = std::get_if<failure>(&answer.result)) return on_failure(request_kind::read, *fault);
    const auto* seen = std::get_if<snapshot>(&answer.result);
    if (seen == nullptr) return finish_moved_on("the lease does not exist");
    must_read_ = false;
    // Once a write is wanted, a good read says nothing of whether writes work, so the pauses go on growing.
    if (!holder_dead_) {
      failures_ = 0;
      fault_.reset();
    }
    see(*seen);
  }

  void on(const input::write_answered& answer) {
    if (std::holds_alternative<written>(answer.result)) return finish_released("released the dead leader's term");
    if (answer.request_id != request_.id || request_.kind != request_kind::replace) return;
    request_.kind = request_kind::none;
    if (std::holds_alternative<absent>(answer.result)) return finish_moved_on("the lease does not exist");
    // A failed write is just sent again: if it was applied after all, the conflict leads us to it.
    if (const auto* fault = std::get_if<failure>(&answer.result)) return on_failure(request_kind::replace, *fault);
    on_conflict();
  }

  void on(const input::watch_reported& report) {
    if (report.watch_id != watch_.id() || !watch_.is_open()) return;
    if (const auto* fault = std::get_if<failure>(&report.result)) {
      events_.report("watch the lease, so a release will need a read first", *fault, now_.steady);
      watch_.fail(now_.steady, std::chrono::minutes{1}, fault->retry_after, random_);
      out_.close_watch = true;
      return;
    }
    watch_.hear(now_.steady);
    // A watch may lag so far that it shows a time before the term. A deletion has no version to tell that by.
    const auto* seen = std::get_if<snapshot>(&report.result);
    if (seen == nullptr) {
      must_read_ = true;
    } else if (seen->version > seen_->version) {
      see(*seen);
    }
  }

  void on_conflict() {
    using namespace std::chrono_literals;
    // The watch may have shown already what was written instead, such as the dead holder's last renewal.
    must_read_ = must_read_ || seen_->version == expected_;
    // Two come from ordinary races. More mean that somebody keeps writing, and hurrying would only add to it.
    constexpr unsigned prompt_retries = 2;
    if (++conflicts_ > prompt_retries) retry_at_ = now_.steady + random_.backoff(conflicts_ - prompt_retries, 50ms, 2s);
  }

  void on_failure(request_kind kind, const failure& fault) {
    using namespace std::chrono_literals;
    fault_ = fault;
    events_.report(kind == request_kind::read ? "read the lease" : "release the lease", fault, now_.steady);
    const bool is_outage = fault.code == errc::unavailable || fault.code == errc::timed_out;
    const duration longest = holder_dead_ && is_outage ? 2s : 30s;
    // Counted from the send, so that a timeout is its own pause.
    retry_at_ = std::max(request_.sent + random_.backoff(++failures_, 100ms, longest),
                         now_.steady + std::min<duration>(fault.retry_after, 1min));
  }

  /// What a resuming leader asks of the record too. A renew time before `began` is a late attempt to begin the term,
  /// which may stand in for another holder's deleted record.
  [[nodiscard]] bool shows_term(const record& seen) const {
    const auto& mark = seen.mark;
    return mark && mark->state == mark_state::held && mark->nonce == term_.nonce && mark->holder == seen.holder &&
           mark->transitions == seen.transitions && seen.renew_time >= term_.began;
  }

  void see(const snapshot& seen) {
    seen_ = seen;
    const auto& mark = seen.value.mark;
    const auto& holder = seen.value.holder;
    if (shows_term(seen.value)) return;
    // A living leader puts a removed mark back with its next renewal.
    if (!mark && !holder_dead_) return;
    const bool is_kept_by_release = mark && mark->state == mark_state::reserved && is_kept(seen.value);
    if (mark && mark->nonce == term_.nonce && (mark->state == mark_state::released || is_kept_by_release)) {
      const bool may_be_ours = release_.mark.has_value();
      return finish_released(may_be_ours ? "released the dead leader's term" : "the term has been released already");
    }
    finish_moved_on("the lease has moved on or was edited, and names " +
                    (holder.empty() ? "nobody" : in_quotes(holder)));
  }

  void plan() {
    const instant now = now_.steady;
    if (awaiting() && now >= request_.deadline) {
      on_failure(std::exchange(request_.kind, request_kind::none),
                 {errc::timed_out, "no answer within " + format_rounded(request_.deadline - request_.sent)});
    }

    // The first read comes before the watch, so that old reports can be told. A release that is due needs no new watch.
    const instant watch_at = seen_ && now < release_at_ ? watch_.open_at() : never;
    if (now >= watch_at) {
      watch_.open();
      out_.open_watch = true;
    }

    const instant send_at = std::max(retry_at_, must_read_ ? long_ago : release_at_);
    if (!awaiting() && now >= send_at) send(must_read_ ? request_kind::read : request_kind::replace);
    wake_at_ = std::min(watch_.is_open() ? never : watch_at, awaiting() ? request_.deadline : send_at);
  }

  void send(request_kind kind) {
    if (kind == request_kind::replace) {
      expected_ = seen_->version;
      release_ = released_record(*seen_->value.mark, now_.wall);
      release_.annotations.handover = encode_death(term_.nonce);
      release_.annotations.shards = seen_->value.annotations.shards;
      if (is_kept(release_)) release_.mark->state = mark_state::reserved;
    }
    // Short at first, so that a lost request costs little. A slow store gets longer after each failure.
    const auto limit = std::min<duration>(std::chrono::seconds{2U << std::min(failures_, 10U)}, longest_request_);
    request_ = {kind, request_.id + 1, now_.steady, now_.steady + limit};
    out_.request = kind;
  }

  void finish_released(const char* how) {
    released_ = true;
    finish(release_.mark ? event_kind::released : event_kind::info, how);
  }

  void finish_moved_on(const std::string& why) { finish(event_kind::info, "nothing to release: " + why); }

  void finish(event_kind kind, std::string message) {
    wake_at_ = never;
    out_.close_watch = watch_.is_open();
    watch_.close();
    ending_ = message;
    events_.say(kind, std::move(message));
  }

  [[nodiscard]] bool awaiting() const { return request_.kind != request_kind::none; }

  term_id term_;
  duration longest_request_;
  jitter random_;
  event_buffer events_;
  moment now_;
  actions out_;
  instant wake_at_ = long_ago;
  instant release_at_ = never;
  bool holder_dead_ = false;

  // What we know of the record.
  std::optional<snapshot> seen_;
  bool must_read_ = true;
  watch_state watch_;

  // Requests.
  request request_;
  store_version expected_;
  record release_;
  instant retry_at_ = long_ago;
  unsigned failures_ = 0;  // Since the last progress, as are the conflicts.
  unsigned conflicts_ = 0;
  std::optional<failure> fault_;

  bool released_ = false;
  std::string ending_;
};

}  // namespace tenure::detail
