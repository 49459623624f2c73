#pragma once

#include <algorithm>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include <tenure/steps/detail/acquisition.hpp>
#include <tenure/steps/detail/ownership.hpp>

#include "model.hpp"

namespace simulation {

/// A script that uses Lease steps as the manual shows, behind the state machine's interface. The steps' own code makes
/// each decision. The script acquires with an unbounded wait, renews every R, and releases when it is asked to stop.
/// Its work ends when a step says that the lease is not its own, and at `safe_until` at the latest.
class step_script {
 public:
  explicit step_script(machine_settings settings)
      : settings_{std::move(settings)},
        acquisition_{settings_.identity,
                     {.lease_duration = settings_.timings.lease_duration,
                      .wall_clock_skew = settings_.wall_clock_skew,
                      .retry_period = settings_.timings.retry_period},
                     settings_.has_history,
                     settings_.seed} {}

  template <class Input>
  static constexpr bool takes =
      std::is_same_v<Input, input::tick> || std::is_same_v<Input, input::stop_requested> ||
      std::is_same_v<Input, input::read_answered> || std::is_same_v<Input, input::write_answered> ||
      std::is_same_v<Input, input::watch_reported>;

  template <class Input>
  actions step(const Input& happened, moment now) {
    out_ = {};
    now_ = now;
    if (stage_ == stage::working && now.steady >= safe_until_) quit();
    on(happened);
    if (now.steady >= wake_at_) on_timer();
    while (stage_ == stage::acquiring && awaited_ == request_kind::none && !reports_.empty()) take_report();
    return out_;
  }

  [[nodiscard]] instant wake_at() const {
    return stage_ == stage::working ? std::min(wake_at_, safe_until_) : wake_at_;
  }
  [[nodiscard]] bool done() const { return stage_ == stage::done; }
  [[nodiscard]] std::uint64_t request_id() const { return request_id_; }
  [[nodiscard]] duration request_limit() const { return settings_.timings.renew_deadline; }
  [[nodiscard]] const store_version& expected_version() const { return expected_; }
  [[nodiscard]] const record& outgoing() const { return outgoing_; }

  /// The nonce of its latest bid, which renewals lack if the mark has been removed.
  [[nodiscard]] claim_id claim() const { return claim_; }
  [[nodiscard]] const store_version& known_version() const { return acquisition_.expected_version(); }
  [[nodiscard]] instant safe_until() const { return safe_until_; }

  /// What `safe_until` becomes if the outgoing write is acknowledged. It counts on no more than it asked for.
  [[nodiscard]] instant buys_until() const {
    auto counted = outgoing_;
    counted.lease_duration = std::min(counted.lease_duration, published_duration(settings_.timings));
    return std::max(safe_until_, detail::safe_until(sent_at_, counted));
  }

  /// Whether `acquire` has to take note of this answer to a read.
  [[nodiscard]] bool awaits(std::uint64_t id) const {
    return stage_ == stage::acquiring && id == request_id_ && awaited_ == request_kind::read;
  }

 private:
  enum class stage { acquiring, working, releasing, done };

  void on(input::tick) {}
  void on(input::stop_requested) { quit(); }

  void on(const input::watch_reported& report) {
    if (stage_ == stage::acquiring) reports_.push_back(report.result);
  }

  void on(const input::read_answered& answer) {
    if (answer.request_id != request_id_ || awaited_ == request_kind::none || is_write(awaited_)) return;
    if (std::exchange(awaited_, request_kind::none) == request_kind::history) {
      return go_on(acquisition_.on_history(answer.result, now_));
    }
    if (stage_ == stage::acquiring) return contend(answer.result);

    const auto found = standing_of(settings_.identity, answer.result);
    if (!found) return conclude(found);
    const auto& [held, version] = *found.lease;
    write(request_kind::replace, version,
          stage_ == stage::working ? renewed_record(held, now_.wall) : vacated_record(held, now_.wall));
  }

  void on(const input::write_answered& answer) {
    if (answer.request_id != request_id_ || !is_write(awaited_)) return;
    awaited_ = request_kind::none;
    if (stage_ != stage::acquiring) {
      return conclude(outcome_of_write(demand_change(answer.result, expected_), outgoing_, {}));
    }
    const auto verdict = acquisition_.on_answer(answer.result, reported(), now_);
    if (!verdict) return send(request_kind::read);
    if (!*verdict) return wait(*verdict);
    stage_ = stage::working;
    safe_until_ = verdict->safe_until;
    wake_at_ = now_.steady + settings_.timings.retry_period;
    out_.start_term = out_.close_watch = true;
  }

  void on_timer() {
    const failure silence{errc::timed_out, "no answer"};
    if (awaited_ == request_kind::none) return send(request_kind::read);
    if (!is_write(awaited_)) return on(input::read_answered{request_id_, silence});
    on(input::write_answered{request_id_, silence});
  }

  void contend(const read_result& state) { go_on(acquisition_.on_state(state, reported(), now_)); }

  void go_on(const std::optional<steps::result>& refusal) {
    if (refusal) return wait(*refusal);
    write(acquisition_.request(), acquisition_.expected_version(), acquisition_.outgoing());
    if (is_write(awaited_) && outgoing_.mark) claim_ = outgoing_.mark->nonce;
  }

  /// As `lock_follower` does, but it polls beside its watch, and opens only one.
  void wait(const steps::result& refusal) {
    out_.open_watch = settings_.can_watch && !std::exchange(has_watched_, true);
    wake_at_ = std::min(acquisition_.look_again_at(refusal, now_.steady), now_.steady + settings_.timings.retry_period);
    wake_at_ = std::max(wake_at_, now_.steady + 1ns);
  }

  void take_report() {
    const auto report = std::move(reports_.front());
    reports_.erase(reports_.begin());
    if (std::holds_alternative<absent>(report)) return send(request_kind::read);
    const auto* seen = std::get_if<snapshot>(&report);
    if (seen != nullptr && seen->version > acquisition_.expected_version()) contend(report);
  }

  [[nodiscard]] std::vector<snapshot> reported() const {
    std::vector<snapshot> all;
    for (const auto& report : reports_) {
      if (const auto* seen = std::get_if<snapshot>(&report)) all.push_back(*seen);
    }
    return all;
  }

  /// A `renew` or a `release` has ended.
  void conclude(const steps::result& step) {
    if (stage_ == stage::releasing) return end();
    if (!step && !step.error && step.outcome != steps::outcome::conflict) return end();
    if (step) safe_until_ = buys_until();
    out_.extend_term = static_cast<bool>(step);
    wake_at_ = now_.steady + settings_.timings.retry_period / (step ? 1 : 4);
  }

  void quit() {
    if (stage_ == stage::releasing) return;
    if (stage_ != stage::working || !settings_.releases) return end();
    out_.lose = true;
    stage_ = stage::releasing;
    send(request_kind::read);
  }

  void end() {
    out_.lose = out_.lose || stage_ == stage::working;
    stage_ = stage::done;
    awaited_ = request_kind::none;
    wake_at_ = never;
  }

  void write(request_kind kind, const store_version& expected, const record& value) {
    expected_ = expected;
    outgoing_ = value;
    send(kind);
  }

  void send(request_kind kind) {
    out_.request = awaited_ = kind;
    ++request_id_;
    sent_at_ = now_.steady;
    wake_at_ = now_.steady + request_limit();
  }

  machine_settings settings_;
  acquisition acquisition_;
  stage stage_ = stage::acquiring;
  moment now_;
  actions out_;
  instant wake_at_ = long_ago;
  bool has_watched_ = false;
  std::vector<read_result> reports_;

  request_kind awaited_ = request_kind::none;
  std::uint64_t request_id_ = 0;
  instant sent_at_;
  store_version expected_;
  record outgoing_;

  claim_id claim_ = by_hand;
  instant safe_until_ = long_ago;
};

}  // namespace simulation
