#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <tenure/election/detail/event_buffer.hpp>
#include <tenure/election/detail/jitter.hpp>
#include <tenure/election/detail/machine_io.hpp>
#include <tenure/election/detail/watch_state.hpp>
#include <tenure/election/mark.hpp>
#include <tenure/election/record.hpp>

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
    if (!done_) on(happened);
    if (!done_) plan();
    return out_;
  }

  /// When the next `tick` is due. While the holder lives and the store answers, that is `never`.
  [[nodiscard]] instant wake_at() const { return wake_at_; }

  /// What to report. The caller clears it.
  [[nodiscard]] std::vector<event>& events() { return events_.events(); }

  // The request that the last step asked for.
  [[nodiscard]] std::uint64_t request_id() const { return request_.id; }
  [[nodiscard]] duration request_limit() const;
  [[nodiscard]] const store_version& expected_version() const { return expected_; }
  [[nodiscard]] const record& outgoing() const { return release_; }
  [[nodiscard]] std::uint64_t watch_id() const { return watch_.id(); }

  [[nodiscard]] term_id term() const { return term_; }
  /// `never` while the holder lives.
  [[nodiscard]] instant release_at() const { return release_at_; }
  /// The store no longer shows the term, so nothing is left to do.
  [[nodiscard]] bool done() const { return done_; }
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
  void on(input::holder_died death);
  void on(const input::read_answered& answer);
  void on(const input::write_answered& answer);
  void on(const input::watch_reported& report);
  void on_conflict();
  void on_failure(request_kind kind, const failure& fault);
  void see(const snapshot& seen);
  void plan();
  void send(request_kind kind);
  void finish_released(const char* how);
  void finish_moved_on(const std::string& why);
  void finish(event_kind kind, std::string message);
  [[nodiscard]] bool shows_term(const record& seen) const;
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

  bool done_ = false;
  bool released_ = false;
  std::string ending_;
};

}  // namespace tenure::detail

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/detail/witness/term_releaser.ipp>
#endif
