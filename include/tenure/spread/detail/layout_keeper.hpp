#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <tenure/detail/text/split.hpp>
#include <tenure/election/detail/jitter.hpp>
#include <tenure/spread/detail/layout_lease.hpp>
#include <tenure/text.hpp>

namespace tenure::detail {

/// Decides when a replica with shards may lead, so that no key has two owners while the number of shards changes.
///
/// A replica with other shards needs one of the same Leases, or the unsharded one, or a *surplus* one past the last
/// shard. So a layout keeps them all (`layout_tag.hpp`), and a replica bids and renews only while each is kept for
/// longer than a term could last. Replicas that know nothing of this wait, as for any holder. Those of another layout
/// take all the Leases, each once it is released or has expired, before they lead any.
///
/// Renewals keep most Leases. For the rest it works in rounds: it reads them, and if no outsider has any, writes them.
/// It reads no clock and asks no store.
class layout_keeper {
 public:
  using request = layout_request;

  explicit layout_keeper(std::uint64_t seed) : random_{seed} {}

  /// Before all else.
  void add(const sharded_job& job, const timings& periods) {
    longest_ = {std::max(longest_.lease_duration, periods.lease_duration),
                std::max(longest_.renew_deadline, periods.renew_deadline),
                std::max(longest_.retry_period, periods.retry_period)};
    jobs_.insert_or_assign({job.namespace_name, job.name}, job);
    name_.clear();
    for (const auto& [id, each] : jobs_) {
      if (each.count > 0) name_ += (name_.empty() ? "" : ",") + id.name + ':' + std::to_string(each.count);
    }

    for (std::uint32_t i = 0; i < job.count; ++i) add_lease(job.shard_lease(i), role::shard);
    if (!job.unsharded_lease.empty()) add_lease({job.namespace_name, job.unsharded_lease}, role::unsharded);
    add_surplus(job, job.count);
  }

  // For the electors.

  /// Takes note of a state, and gives it as an elector of this layout is to see it.
  read_result see(const lease_id& id, read_result state, moment now) {
    auto* seen = std::get_if<snapshot>(&state);
    if (seen == nullptr) return state;
    const record stored = seen->value;
    const auto tag = layout_tag_of(stored);
    const bool is_ours = tag && tag->layout == name_;
    if (tag) seen->value = without_layout(stored, *tag);

    auto& known = leases_.at(id);
    if (seen->version < known.judge.version()) return state;
    const bool has_changed = known.differs_from(stored);
    if (known.seen_at != long_ago && has_changed) {
      known.holder_is_alive = !stored.holder.empty();
      // It was written after the last look, and an outsider counts from when it sees that.
      if (is_ours && is_kept(stored)) known.keep_from(known.seen_at, stored);
    }
    const bool shows_outsider = !is_ours && (!stored.holder.empty() || is_kept(stored));
    // Another layout may have had its turn among terms that we did not see.
    const bool skips_terms = known.seen_at != long_ago && stored.transitions - 1 > known.stored.transitions;
    if (skips_terms || (shows_outsider && known.kept_until != long_ago)) forget_keeping();
    if (tag && std::exchange(is_dormant_, false)) forget_keeping();
    known.had_outsider = !is_ours && (known.had_outsider || shows_outsider);
    known.is_ours = is_ours;
    known.stored = stored;
    if (has_changed) known.changed_at = now.steady;
    known.seen_at = now.steady;
    known.judge.observe(*seen, now);
    return state;
  }

  /// What to store for an elector's record.
  [[nodiscard]] record stored_form(const lease_id& id, record plain) const {
    const auto& known = leases_.at(id);
    const bool is_anothers = plain.mark && !known.is_ours && known.stored.mark &&
                             known.stored.mark->nonce == plain.mark->nonce;  // As an offer is.
    if (!plain.mark || is_anothers || is_dormant_) return plain;
    if (shares_with_untagged()) return with_layout(std::move(plain), name_, std::nullopt);
    // With the margin for clock drift.
    const auto kept_for = std::chrono::ceil<std::chrono::seconds>((longest_.lease_duration + slack()) * 25 / 24);
    return with_layout(std::move(plain), name_, kept_for);
  }

  /// Takes the answer to a write of a stored form.
  void on_written(const request& write, const write_result& result, instant sent, moment now) {
    auto& known = leases_.at(write.lease);
    const auto* applied = std::get_if<written>(&result);
    if (applied == nullptr || applied->version == write.version) return;
    // An offer changes nothing that an outsider counts from.
    const bool is_change = known.differs_from(write.value);
    see(write.lease, snapshot{write.value, applied->version}, now);
    if (is_change && is_kept(write.value) && known.is_ours) known.keep_from(sent, write.value);
  }

  /// Whether a term may be begun or renewed by a write that is sent now.
  [[nodiscard]] bool admits(instant now) {
    return is_dormant_ || is_kept_until(now + longest_.lease_duration) || shares_with_untagged();
  }

  // The rounds.

  /// False if none is due.
  [[nodiscard]] bool begin_round(instant now) {
    const instant wanted = now + longest_.lease_duration + longest_.renew_deadline;
    if (is_dormant_ || now < next_round_at_ || shares_with_untagged()) return false;
    const bool asks_refused = now >= ask_refused_at_;
    if (!asks_refused && is_kept_until(wanted)) return false;
    if (asks_refused) ask_refused_at_ = never;
    const bool has_lapsed = !admits(now);
    for (auto& [id, each] : leases_) {
      // An outsider may have created it since.
      if (has_lapsed) each.is_left_out = false;
      each.step = each.is_left_out || each.kept_until >= wanted ? progress::done : progress::unread;
      if (asks_refused && each.refused != request_kind::none) each.step = progress::unread;
      each.conflicts = 0;
    }
    if (has_lapsed) all_kept_until_ = long_ago;
    fault_.clear();
    return true;
  }

  /// What to send, once all before it has been answered. Nothing ends the round.
  [[nodiscard]] std::vector<request> next(moment now) {
    std::vector<request> todo;
    is_dormant_ = std::ranges::none_of(leases_, [](const auto& entry) { return entry.second.shows_shards(); });
    if (is_dormant_) return todo;
    for (auto& [id, each] : leases_) {
      if (each.step == progress::unread) todo.push_back({id, request_kind::read});
      if (each.step == progress::read && now.steady < each.judge.doubt_until()) {
        todo.push_back({id, request_kind::history, each.judge.version()});
      }
    }
    if (!todo.empty()) return todo;

    is_beside_untagged_ = is_beside_untagged_ || untagged_have_same_shards();
    // All or none: a Lease that we kept in vain would stop those who lead.
    const auto blocked =
        std::ranges::find_if(leases_, [&](const auto& entry) { return is_blocked(entry.second, now.steady); });
    const bool is_shared = shares_with_untagged();
    if (blocked != leases_.end() && !is_shared && fault_.empty()) {
      fault_ = "waiting for the replicas with other shards, or with none, to go: they have " +
               in_quotes(blocked->first.name);
    }
    const bool writes = !is_shared && blocked == leases_.end() && (fault_.empty() || admits(now.steady));
    for (auto& [id, each] : leases_) {
      if (writes && each.step != progress::done) todo.push_back(write_for(id, each, now));
    }
    if (!todo.empty()) return todo;

    const auto is_refused = [](const auto& entry) { return entry.second.refused != request_kind::none; };
    if (std::ranges::any_of(leases_, is_refused)) {
      ask_refused_at_ = std::min(ask_refused_at_, now.steady + std::chrono::minutes{1});
    }
    obstacle_ = fault_;
    next_round_at_ = fault_.empty() ? long_ago : now.steady + longest_.retry_period / 2;
    return todo;
  }

  void on_read(const request& read, const read_result& result, moment now) {
    auto& known = leases_.at(read.lease);
    const auto* fault = std::get_if<failure>(&result);
    if (read.kind == request_kind::history) {
      known.step = progress::recalled;
      if (!known.judge.recall(result, now)) on_failure(known, read.kind, *fault, now.steady);
      return;
    }
    if (fault != nullptr) return on_failure(known, read.kind, *fault, now.steady);
    on_allowed(known, request_kind::read);
    known.was_read = true;
    known.step = progress::read;
    if (std::holds_alternative<absent>(result)) {
      known.judge.observe_absence(now.steady);
      known.stored = {};
      known.is_ours = false;
      known.is_left_out = known.is == role::surplus;
      if (known.is_left_out) known.step = progress::done;
      return;
    }
    see(read.lease, result, now);
    if (known.surplus_of) add_surplus(known.surplus_of->first, known.surplus_of->second + 1);
  }

  void on_round_written(const request& write, const write_result& result, instant sent, moment now) {
    on_written(write, result, sent, now);
    auto& known = leases_.at(write.lease);
    if (const auto* fault = std::get_if<failure>(&result)) {
      return on_failure(known, request_kind::replace, *fault, now.steady);
    }
    on_allowed(known, request_kind::replace);
    const bool is_applied = std::holds_alternative<written>(result);
    if (!is_applied && write.kind == request_kind::create) known.judge.hear_of_record();
    constexpr int most_conflicts = 3;
    if (!is_applied && ++known.conflicts == most_conflicts) {
      return on_failure(known, write.kind, {errc::unavailable, in_quotes(write.lease.name) + " keeps changing"},
                        now.steady);
    }
    known.step = !is_applied ? progress::unread : write.value.mark ? progress::done : progress::read;
  }

  [[nodiscard]] const timings& longest() const { return longest_; }
  /// Why the last round failed. Empty if it did not.
  [[nodiscard]] const std::string& obstacle() const { return obstacle_; }

 private:
  using lease = layout_lease;
  using role = lease::role;
  using progress = lease::progress;

  lease& add_lease(const lease_id& id, role is) {
    return leases_.try_emplace(id, lease{is, {published_duration(longest_), std::nullopt, true}}).first->second;
  }

  void add_surplus(const sharded_job& job, std::uint32_t index) {
    auto& added = add_lease(job.shard_lease(index), role::surplus);
    if (std::exchange(added.surplus_of, {{job, index}})) return;
    added.step = progress::unread;
    all_kept_until_ = long_ago;
  }

  void forget_keeping() {
    all_kept_until_ = long_ago;
    for (auto& [id, each] : leases_) {
      each.kept_until = each.seen_at = long_ago;
      if (each.step == progress::done && !each.is_left_out) each.step = progress::unread;
    }
  }

  void on_allowed(lease& used, request_kind kind) {
    if (used.refused != kind) return;
    used.refused = request_kind::none;
    used.is_left_out = false;
    all_kept_until_ = long_ago;
  }

  void on_failure(lease& failed, request_kind kind, const failure& fault, instant now) {
    failed.step = progress::done;
    if (failed.is != role::shard && fault.code == errc::forbidden) failed.refuse(kind, now, longest_.lease_duration);
    if (failed.step == progress::unread || failed.is_left_out) return;
    fault_ = "cannot keep replicas with other shards away: " + fault.message;
  }

  [[nodiscard]] bool is_kept_until(instant time) {
    if (time <= all_kept_until_) return true;
    all_kept_until_ = never;
    for (const auto& [id, each] : leases_) {
      if (!each.is_left_out) all_kept_until_ = std::min(all_kept_until_, each.kept_until);
    }
    is_beside_untagged_ = is_beside_untagged_ && all_kept_until_ == long_ago;
    return time <= all_kept_until_;
  }

  /// While they do, nothing is kept, and the shards pass between them and us as usual.
  [[nodiscard]] bool shares_with_untagged() const {
    if (!is_beside_untagged_) return false;
    bool has_untagged = false;
    for (const auto& [id, each] : leases_) {
      if (!each.is_ours && layout_tag_of(each.stored)) return false;
      has_untagged = has_untagged || each.has_untagged_holder();
    }
    return has_untagged;
  }

  /// They would neither lead our last shard if they had fewer, nor leave the next one uncreated if they had more.
  /// One of ours that leads it without keeping it has found the same.
  [[nodiscard]] bool untagged_have_same_shards() const {
    return std::ranges::all_of(jobs_, [this](const auto& entry) {
      const sharded_job& job = entry.second;
      if (!leases_.at(job.shard_lease(job.count)).is_left_out) return false;
      if (job.count == 0) return true;
      const lease& last = leases_.at(job.shard_lease(job.count - 1));
      return last.holder_is_alive && (last.has_untagged_holder() || (last.is_ours && !is_kept(last.stored)));
    });
  }

  /// If not, its replicas may lead by a Lease that we cannot take from them.
  [[nodiscard]] bool can_take_all_of(std::string_view layout) const {
    while (!layout.empty()) {
      auto count = take_field(layout, ',');
      const auto name = take_field(count, ':');
      std::uint32_t shards = 0;
      if (!parse_number(count, shards)) return false;
      for (const auto& [id, job] : jobs_) {
        if (id.name != name || shards <= job.count) continue;
        const auto last = leases_.find(job.shard_lease(shards - 1));
        if (last == leases_.end() || last->second.is_left_out) return false;
      }
    }
    return true;
  }

  /// Outsiders' own standbys get the first chance at what one of them has left.
  [[nodiscard]] bool is_blocked(const lease& wanted, instant now) const {
    if (wanted.step == progress::done || wanted.is_ours || wanted.judge.expiry().must_reserve()) return false;
    const bool is_still_kept =
        is_kept(wanted.stored) && now < after(wanted.changed_at, wanted.stored.mark->lease_duration);
    if (is_still_kept && !can_take_all_of(layout_tag_of(wanted.stored)->layout)) return true;
    const auto& expiry = wanted.judge.expiry();
    const bool defers = wanted.had_outsider && !is_beside_untagged_;
    const duration deference = defers ? longest_.retry_period * 3 / 2 : duration::zero();
    return expiry.present() && now < after(std::max(expiry.free_at(), expiry.changed_at()), deference);
  }

  [[nodiscard]] request write_for(const lease_id& id, lease& wanted, moment now) {
    const auto& expiry = wanted.judge.expiry();
    request write{id, expiry.present() ? request_kind::replace : request_kind::create, wanted.judge.version()};
    const bool is_released = wanted.is_ours && expiry.present() && expiry.last().mark->state == mark_state::released;
    // A term that has run out is left to the electors, if there are any for this Lease.
    const bool may_go_on = now.steady < after(expiry.free_at(), 2 * longest_.retry_period);
    if (wanted.is_ours && expiry.present() && (is_released || may_go_on)) {
      // The least change that outsiders count from, and that leaves a holder its term and our standbys their wait.
      write.value = stored_form(id, expiry.last());
      if (is_released) {
        write.value.renew_time = std::max(now.wall, write.value.renew_time.value_or(now.wall) + wall_time::duration{1});
      } else {
        auto& kept_for = write.value.mark->lease_duration;
        kept_for = std::max(kept_for, wanted.stored.mark->lease_duration + std::chrono::seconds{1});
      }
      return write;
    }
    wanted.judge.prepare({mark_state::held, random_.next(), 0, published_duration(longest_), "tenure-shards"}, {},
                         now.wall);
    const auto& next = wanted.judge.outgoing();
    write.value = stored_form(id, wanted.judge.has_claim() ? released_record(*next.mark, now.wall) : next);
    wanted.judge.drop_claim();
    return write;
  }

  /// How long a write keeps a Lease beyond a term. A round begins when only D of that is left, so an outage that
  /// outlasts it has ended the terms anyway.
  [[nodiscard]] duration slack() const { return 4 * longest_.retry_period + longest_.renew_deadline; }

  jitter random_;
  std::map<lease_id, sharded_job> jobs_;
  std::string name_;
  timings longest_{{}, {}, {}};
  std::map<lease_id, lease> leases_;
  instant all_kept_until_ = long_ago;  // It may be too early.
  bool is_beside_untagged_ = false;    // Replicas that write no tag have proved to have the same shards.
  bool is_dormant_ = false;            // No job has shards, or has had any.
  instant next_round_at_ = long_ago;
  instant ask_refused_at_ = never;  // When the Leases that are left out for a refusal are tried again.
  std::string obstacle_;
  std::string fault_;  // In this round.
};

}  // namespace tenure::detail
