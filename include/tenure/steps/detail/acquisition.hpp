#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include <tenure/election/detail/bidder.hpp>
#include <tenure/election/detail/jitter.hpp>
#include <tenure/election/detail/machine_io.hpp>
#include <tenure/election/result.hpp>
#include <tenure/steps/options.hpp>
#include <tenure/steps/result.hpp>

namespace tenure::detail {

/// The decisions of one call of `steps::acquire`, which it leaves to the same `bidder` as an elector does. It reads no
/// clock and asks no store. With each answer come the states that a watch has `reported` and that it has not had.
class acquisition {
 public:
  acquisition(std::string holder, const steps::acquire_options& options, bool has_history, std::uint64_t seed);

  /// Takes a read's answer or a watch's report. Gives a verdict, or nothing if `request` is to be sent now.
  std::optional<steps::result> on_state(const read_result& state, std::span<const snapshot> reported, moment now);

  /// Gives a verdict, or nothing if `outgoing` is to be written now.
  std::optional<steps::result> on_history(const read_result& earlier, moment now);
  /// Gives a verdict, or nothing if the record is to be read again now.
  std::optional<steps::result> on_answer(write_result answer, std::span<const snapshot> reported, moment now);

  // What is to be sent.
  [[nodiscard]] request_kind request() const { return request_; }
  [[nodiscard]] const store_version& expected_version() const { return bidder_.version(); }
  [[nodiscard]] const record& outgoing() const { return bidder_.outgoing(); }

  /// When to try again after a refusal, if a watch brings no news before.
  [[nodiscard]] instant look_again_at(const steps::result& refusal, instant now) const;

  /// Whether to wait on when the time is up: if every caller gave up, a dead holder's record would stand for ever.
  [[nodiscard]] bool stays_for(const steps::result& refusal, wall_time now) const {
    return refusal.outcome == steps::outcome::held_by_other && bidder_.expiry().looks_abandoned(now);
  }
  /// What to tell the caller, if the wait ends with this refusal.
  [[nodiscard]] steps::result give_up(const steps::result& refusal) const { return unanswered_.value_or(refusal); }

  /// What to tell an observer of `lease`, if the wait goes on after this refusal. Nothing if it has been told.
  [[nodiscard]] std::optional<event> news_of(const steps::result& refusal, std::string lease);

 private:
  void catch_up(std::span<const snapshot> reported, const store_version* answer, moment now);
  void observe(const snapshot& seen, moment now);
  std::optional<steps::result> decide(moment now);
  std::optional<steps::result> on_written(const store_version& version, std::span<const snapshot> reported, moment now);
  [[nodiscard]] steps::result refusal() const;

  term_mark mark_;
  duration retry_period_;
  jitter random_;
  bidder bidder_;
  std::optional<snapshot> last_;
  request_kind request_ = request_kind::none;
  instant sent_at_;
  int races_lost_ = 0;                       // In a row.
  std::optional<steps::result> unanswered_;  // A bid that may have been applied, or still may be.
  std::string last_news_;
};

}  // namespace tenure::detail

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/steps/detail/acquisition.ipp>
#endif
