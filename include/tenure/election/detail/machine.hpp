#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tenure/election/detail/beat_receiver.hpp>
#include <tenure/election/detail/beat_sender.hpp>
#include <tenure/election/detail/bidder.hpp>
#include <tenure/election/detail/event_buffer.hpp>
#include <tenure/election/detail/jitter.hpp>
#include <tenure/election/detail/machine_io.hpp>
#include <tenure/election/detail/open_writes.hpp>
#include <tenure/election/detail/own_annotations.hpp>
#include <tenure/election/detail/rate_limits.hpp>
#include <tenure/election/detail/watch_state.hpp>
#include <tenure/election/detail/wish.hpp>
#include <tenure/election/outcome.hpp>

namespace tenure::detail {

enum class phase : std::uint8_t {
  standby,    ///< Following the record, or trying to acquire it.
  leading,    ///< In a term, and renewing it, also after *finish*.
  lost,       ///< Waiting for the work of a lost term.
  releasing,  ///< Handing the record back.
  done,
};

/// Every decision of an election: an input and a time go in, actions come out. It reads no clock, starts no thread
/// and opens no socket, and a copy goes on exactly as the original would.
///
/// It awaits one request at a time. A write that is overdue stays open beside the next request, and counts from its
/// own sending if it is acknowledged after all. Both writes expect the same version, so the store applies at most one.
class machine {
 public:
  explicit machine(machine_settings settings);

  /// Before the first step, and only if it campaigns.
  void enable_heartbeats(heartbeat_settings given);

  [[nodiscard]] const machine_settings& settings() const { return settings_; }

  template <class Input>
  actions step(const Input& happened, moment now) {
    out_ = {};
    now_ = now;
    // Before the input: an acknowledgement that comes after the deadline revives nothing.
    if (phase_ == phase::leading && now.steady >= valid_until_) lose_by_deadline();
    on(happened);
    if (awaiting() && now.steady >= request_.overdue_at) on_overdue();
    plan();
    return out_;
  }

  /// When the next `tick` is due, if nothing else happens first.
  [[nodiscard]] instant wake_at() const { return wake_at_; }

  /// What to report. The caller clears it.
  [[nodiscard]] std::vector<event>& events() { return events_.events(); }

  // The request that the last step asked for.
  [[nodiscard]] std::uint64_t request_id() const { return request_.id; }
  [[nodiscard]] duration request_limit() const { return request_.deadline - request_.sent; }
  [[nodiscard]] const store_version& expected_version() const { return bidder_.version(); }
  [[nodiscard]] const record& outgoing() const { return phase_ == phase::releasing ? release_ : bidder_.outgoing(); }
  [[nodiscard]] std::uint64_t watch_id() const { return watch_.id(); }
  [[nodiscard]] const addressed_message& outgoing_message() const { return message_; }
  [[nodiscard]] beat_interest interest() const;

  // The present or last term.
  [[nodiscard]] const fencing_token& token() const { return token_; }
  [[nodiscard]] term_id term() const { return term_; }
  [[nodiscard]] instant valid_until() const { return valid_until_; }
  /// As `valid_until`, but as if a deputy would go on answering.
  [[nodiscard]] instant lease_valid_until() const { return lease_valid_until_; }
  [[nodiscard]] bool finishing() const { return finishing_; }
  [[nodiscard]] bool handing_over() const { return handing_over_; }
  [[nodiscard]] bool began_by_handover() const { return began_by_handover_; }
  /// Work that still runs at this time must end the process, within `overrun_notice`.
  [[nodiscard]] instant work_deadline() const {
    return settings_.waits_for_work ? std::min(overrun_at_, grace_ends_) : never;
  }

  [[nodiscard]] phase current_phase() const { return phase_; }
  [[nodiscard]] end_reason reason() const { return ending_.value_or(end_reason::stopped); }
  [[nodiscard]] bool released() const { return released_; }

  // For status and metrics.
  [[nodiscard]] const std::string& leader() const { return events_.leader(); }
  [[nodiscard]] std::string_view leaders_note() const { return leader().empty() ? std::string_view{} : leaders_note_; }
  [[nodiscard]] std::string deputy() const;
  [[nodiscard]] bool catching_up() const { return last_read_ == long_ago || watch_.is_first_opening(); }
  [[nodiscard]] bool bidding() const { return phase_ == phase::standby && bidder_.has_claim() && open_bids_ > 0; }
  [[nodiscard]] std::optional<wall_time> stated_expiry() const { return expiry().stated_expiry(); }
  [[nodiscard]] bool looks_abandoned() const { return phase_ == phase::standby && expiry().looks_abandoned(now_.wall); }
  [[nodiscard]] std::int32_t transitions() const { return expiry().transitions(); }
  [[nodiscard]] duration last_round_trip() const { return round_trip_; }
  [[nodiscard]] const std::optional<failure>& fault() const { return fault_; }
  [[nodiscard]] std::uint64_t request_failures() const { return request_failures_; }
  [[nodiscard]] std::uint64_t renewal_failures() const { return renewal_failures_; }

 private:
  enum class fitness : std::uint8_t { unknown, being_checked, fit };

  /// What each renewal needs of the timings, worked out once.
  struct renewal_limits {
    duration attempt, slowest_store, slowest_for_handover, second_lag, work;
  };

  [[nodiscard]] const expiry_tracker& expiry() const { return bidder_.expiry(); }

  // machine_requests.ipp
  void on(input::tick) {}
  void on(const input::read_answered& answer);
  void on(const input::write_answered& answer);
  void sort_write_answer(const input::write_answered& answer);
  void on_late_answer(const sent_request& write, const write_result& result);
  void on_late_acknowledgement(const sent_request& write, const store_version& version);
  void on_acknowledged(request_kind kind, const sent_request& write, const store_version& version);
  void on_overdue();
  void on_conflict();
  void on_failure(request_kind kind, const failure& fault);
  void on_success();
  void plan() { phase_ == phase::leading ? plan_leading() : plan_without_term(); }
  void plan_without_term();
  void send_read(duration limit, request_kind kind = request_kind::read);
  void send_write(duration patience, duration limit);
  void stop_awaiting();
  void note_acknowledgement(const sent_request& write);
  void learn_pace(const sent_request& answered);
  void learn_write_pace(const sent_request& acknowledged);
  [[nodiscard]] duration least_patience() const { return pace_ + limits_.attempt / 4; }
  [[nodiscard]] bool awaiting() const { return request_.kind != request_kind::none; }
  [[nodiscard]] instant next_chance() const { return awaiting() ? request_.overdue_at : retry_at_; }
  [[nodiscard]] std::string_view operation(request_kind kind) const;

  // machine_standby.ipp
  void on(const input::watch_reported& report);
  void on(input::deference_set deference) { deference_ = deference.wait; }
  void standby_read(const read_result& result);
  void standby_recalled(const read_result& earlier);
  void standby_acknowledged(request_kind kind, const sent_request& write, const store_version& version);
  void take_report(const read_result& report);
  void take_reports_before(const store_version& answered);
  void observe(const read_result& result);
  void plan_standby();
  [[nodiscard]] instant plan_watch();
  void try_to_acquire();
  void on_bid_stored(const sent_request& bid);
  void close_watch();
  [[nodiscard]] duration standby_patience() const;
  [[nodiscard]] bool needs_history() const { return settings_.campaign && now_.steady < bidder_.doubt_until(); }
  [[nodiscard]] instant take_at() const;
  [[nodiscard]] instant read_at() const;

  // machine_term.ipp
  void on(input::stop_requested);
  void on(input::step_down_requested);
  void on(input::work_returned work);
  void on(input::work_ended work);
  void on(input::term_lapsed);
  void start_term(const sent_request& bid);
  void on_renewed(const sent_request& renewal, const store_version& version);
  [[nodiscard]] bool buys_no_time(const sent_request& write) const;
  void extend_term(const sent_request& renewal);
  void count_from_send(const sent_request& write);
  void leader_read(const read_result& result);
  void plan_leading();
  void renew();
  [[nodiscard]] instant leader_writes_at() const;
  [[nodiscard]] duration leader_patience() const;
  void finish(const char* why);
  void lose(const std::string& why);
  void lose_by_deadline();
  void begin_release();
  void releaser_read(const read_result& result);
  void releaser_acknowledged(const sent_request& write, const store_version& version);
  void plan_release();
  void confirm_release();
  void abandon_release(const char* why);
  void leave_term();

  // machine_handover.ipp
  void on(const input::note_set& change);
  void on(const input::handover_asked& asked);
  void on(input::fitness_checked verdict);
  void annotate_claim();
  void weigh_pace();
  void carry(const std::optional<wish>& next);
  void drop_spent_wish();
  void meet_wish(const record& seen);
  void act_on_stored_wish();
  void follow_wish(const record& seen);
  [[nodiscard]] instant plan_offer();
  void send_offer();
  void on_offer_answered(const write_result& result);
  [[nodiscard]] bool can_hand_over() const;
  [[nodiscard]] bool is_asked_to_offer() const;
  [[nodiscard]] bool is_chosen() const;
  [[nodiscard]] instant check_fitness_at() const;
  [[nodiscard]] duration vacancy_deference() const;

  // machine_heartbeat.ipp
  void on(const input::message_heard& news);
  void send_message(std::optional<addressed_message> message);
  void start_beats();
  void plan_beats();
  void follow_sender(std::uint64_t turn);
  void obey_promise();
  void on_notice_stored(const sent_request& write);
  void follow_notice(const snapshot* seen);
  [[nodiscard]] std::string heartbeat_annotation(std::uint64_t nonce) const;
  [[nodiscard]] instant early_bid_at() const;
  [[nodiscard]] instant deputy_reads_at() const;

  machine_settings settings_;
  renewal_limits limits_;
  jitter random_;
  event_buffer events_;
  phase phase_ = phase::standby;
  moment now_;
  actions out_;
  instant wake_at_ = long_ago;

  // What we know of the record.
  bidder bidder_;
  bool must_read_ = true;
  watch_state watch_;
  bool on_first_attempt_ = settings_.tries_before_watching;  // The watch waits until that has ended.
  std::vector<read_result> deferred_reports_;
  instant last_read_ = long_ago;
  instant poll_at_ = long_ago;

  // Requests.
  sent_request request_;  // The latest. Its kind is none once it is no longer awaited.
  open_writes open_writes_;
  duration pace_{};        // How long the store is expected to take.
  duration write_pace_{};  // How long the last acknowledged write took.
  duration worst_pace_{};  // Fades with each answer. It is of interest only while it rules out a handover.
  instant retry_at_ = long_ago;
  unsigned failures_ = 0;  // In a row, as are the conflicts.
  unsigned conflicts_ = 0;
  // A GitOps tool that undoes each reservation would otherwise get them as fast as the store answers.
  token_bucket reservations_{longest_pause(settings_.timings), 2};
  std::optional<failure> fault_;
  std::uint64_t request_failures_ = 0;
  std::uint64_t renewal_failures_ = 0;
  duration round_trip_{};

  // Our bid for a term, and the term.
  unsigned open_bids_ = 0;                // Acquiring writes that the store may have applied, or may yet.
  unsigned slow_bids_ = 0;                // Those of this claim that were acknowledged too late to be renewed.
  instant slow_bid_answered_ = long_ago;  // The last of those.
  record release_;
  duration deference_{};
  instant yield_until_ = long_ago;
  fencing_token token_;
  term_id term_;
  instant lease_valid_until_ = long_ago;
  instant lease_overrun_at_ = never;
  instant valid_until_ = long_ago;  // This and the next are those two, unless a deputy's promise ends sooner.
  instant overrun_at_ = never;
  instant grace_ends_ = never;
  instant renew_at_ = never;
  instant release_began_ = never;
  bool finishing_ = false;
  bool released_ = false;
  std::optional<end_reason> ending_;  // Set once no further term may start.

  // The note, and a handover of our own term.
  own_annotations annotations_;
  std::string leaders_note_;
  bool asked_itself_ = false;
  bool handing_over_ = false;
  bool began_by_handover_ = false;

  // A handover of another's term.
  fitness fitness_ = fitness::unknown;
  bool said_unfit_ = false;
  std::optional<wish> seen_wish_;
  instant wish_seen_at_ = long_ago;
  store_version checked_version_;
  std::uint64_t offer_id_ = 0;  // No request has the id 0.

  // Heartbeats.
  heartbeat_settings heartbeat_;
  std::optional<beat_receiver> receiver_;  // If they are enabled.
  std::optional<beat_sender> sender_;      // And while a term is valid.
  addressed_message message_;
  std::string announced_deputy_;
  instant miss_deputy_at_ = never;
  bool has_lapsed_ = false;  // The term was lost for want of time, so the record may still be ours.
};

}  // namespace tenure::detail

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/election/detail/machine_handover.ipp>
#include <tenure/election/detail/machine_heartbeat.ipp>
#include <tenure/election/detail/machine_requests.ipp>
#include <tenure/election/detail/machine_standby.ipp>
#include <tenure/election/detail/machine_term.ipp>
#endif
