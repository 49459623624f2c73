#pragma once

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "edits.hpp"
#include "model.hpp"

namespace simulation {

/// The only reasons for which two terms may overlap. docs/guarantees.md lists these, and one that is not excused here:
/// a step that repeats a second after an edit has set its renew time back.
enum class excuse : std::uint8_t { none, frozen, unseen, forged, client_go_takes, client_go_edited, client_go_late };

inline constexpr std::array<std::string_view, 7> excuse_names{
    "",
    "the holder was frozen past its deadline, and its term is invalid",
    "the record was deleted or lost its mark, and neither it nor a history showed the taker the holder",
    "an edit forged a handover, or put an old record back",
    "client-go took a deleted or edited record",
    "a client-go holder's record was cleared, or edited before the taker saw it",
    "a client-go holder worked on past its lease"};

/// What runs have covered.
struct tally {
  std::uint64_t steps = 0;
  std::uint64_t terms = 0;
  std::uint64_t losses = 0;
  std::uint64_t releases = 0;
  std::uint64_t witness_releases = 0;
  std::uint64_t handovers = 0;
  std::uint64_t refused_handovers = 0;
  std::uint64_t deputy_takeovers = 0;
  std::uint64_t overruns = 0;
  std::uint64_t edits = 0;
  std::uint64_t late_commits = 0;
  std::array<std::uint64_t, excuse_names.size()> overlaps{};
};

/// Mutual exclusion, judged from outside the candidates. It asks more than that terms do not overlap: the store must
/// not even apply a rival's write while a term's work runs, whether or not that rival lives to start.
class judge {
 public:
  /// The store applied `write`, and gave it `version`.
  void on_write(const request& write, std::uint64_t life, std::uint64_t version, true_time now,
                bool has_history = false) {
    std::erase_if(claims_, [&](const claim& c) { return !c.working && now >= c.protected_until && !c.of_client_go; });
    for (auto& holder : claims_) {
      if (holder.id == write.claim) continue;
      // A rival that replaces the record of an excused one trusts that one. Any other needs an excuse of its own.
      const bool follows_a_rival = holder.excused != excuse::none && write.kind == request_kind::replace;
      const auto why = follows_a_rival ? holder.excused : excuse_for(holder, write, life, now, has_history);
      require(!holder.working || why != excuse::none,
              "rules 3, 4 and 7: a rival took the record while the holder's work ran");
      // Nothing that comes later mends a takeover that had no excuse.
      if (!holder.superseded || holder.excused != excuse::none) holder.excused = why;
      holder.superseded = true;
    }
    auto* own = find(write.claim);
    if (own == nullptr)
      own = &claims_.emplace_back(claim{.id = write.claim, .of_client_go = write.from == program::client_go});
    if (!own->working || own->of_client_go) own->protected_until = write.counted_on_until;
    own->version = version;
    own->transitions = write.value.transitions;
    if (write.from == program::steps ? own->suffered.restored : own->suffered.edited) own->revived_at = version;
    // client-go that gets the record back after a takeover, real or forged, is a new holder, whom nobody has seen yet.
    if (own->of_client_go && (own->superseded || own->suffered.counted)) own->sightings.clear();
    // A step renews the record as it finds it, so that a shortened duration or a removed mark stays so.
    own->lease_duration = std::max(own->lease_duration, write.value.lease_duration);
    const bool erased = write.from == program::steps && !write.value.mark;
    const bool shortened = write.value.lease_duration < own->lease_duration;
    own->suffered = {.edited = erased || shortened, .erased = erased, .shortened = shortened};
    own->superseded = false;
    own->excused = excuse::none;
  }

  /// `repeats` says that the store has held the new spec before.
  void on_edit(edit kind, const state& before, const state& after, bool repeats) {
    const bool changed = !after.value || !before.value || !same_spec(*before.value, *after.value);
    const bool marked = after.value && after.value->mark;
    for (auto& holder : claims_) {
      auto& suffered = holder.suffered;
      suffered.edited |= changed;
      suffered.erased |= !marked;
      suffered.deleted |= !after.value;
      suffered.shortened |= after.value && after.value->lease_duration < holder.lease_duration;
      suffered.cleared |= after.value && after.vacant();
      suffered.counted |= kind == edit::count_change;
      suffered.restored |= kind == edit::restore || (holder.of_client_go && changed && repeats);
      suffered.outranked |= kind == edit::restore && marked && after.value->mark->transitions > holder.transitions;
    }
  }

  /// A witness is no rival, so its write excuses none. It can meet a living term only where an edit has put a dead
  /// term's record in that one's place, and then it has cleared that record.
  void on_witness_release() {
    for (auto& holder : claims_) holder.suffered.cleared |= holder.suffered.restored;
  }

  /// Process `life` was shown `seen` as its `step`th input.
  void on_sighting(const state& seen, std::uint64_t life, std::uint64_t step) {
    auto* holder = find(seen.author);
    if (holder == nullptr || !(holder->of_client_go || seen.value->mark)) return;
    auto& all = holder->sightings;
    const auto known = std::find_if(all.begin(), all.end(), [&](const sighting& s) { return s.life == life; });
    if (known == all.end()) return all.push_back({life, step, step, seen.authored});
    if (known->version < seen.authored) *known = {life, known->first_step, step, seen.authored};
  }

  void on_start(claim_id id, true_time now, tally& counts) {
    auto* own = find(id);
    require(own != nullptr, "rule 1: a term began without a recent write of its own");
    require(!own->superseded || own->excused != excuse::none, "rule 1: a term began after a rival took the record");
    require(own->version > newest_token_ || own->excused != excuse::none, "rule 9: a later term has a lesser token");
    newest_token_ = std::max(newest_token_, own->version);
    own->working = true;
    for (const auto& other : claims_) {
      if (!other.working || other.id == id) continue;
      const auto& earlier = other.version < own->version ? other : *own;
      const auto why = earlier.excused != excuse::none ? earlier.excused : past_its_time(earlier, now);
      require(why != excuse::none, "rule 3: two terms overlap");
      ++counts.overlaps.at(static_cast<std::size_t>(why));
    }
  }

  /// By `end` the term is invalid and, unless the process is frozen, the watchdog has ended it.
  void on_deadline(claim_id id, true_time end) { find(id)->protected_until = end; }

  /// Nothing can end the work of this term before `until`.
  void on_freeze(claim_id id, true_time until) { find(id)->frozen_until = until; }

  void on_work_ended(claim_id id) {
    std::erase_if(claims_, [&](const claim& c) { return c.id == id; });
  }

 private:
  struct sighting {
    std::uint64_t life;
    std::uint64_t first_step;
    std::uint64_t step;  // Of the first sighting of `version`.
    std::uint64_t version;
  };

  /// Edits since a claim's last write.
  struct damage {
    bool edited = false;
    bool erased = false;  // The mark has gone, with the record or alone.
    bool deleted = false;
    bool shortened = false;
    bool cleared = false;
    bool counted = false;
    bool restored = false;
    bool outranked = false;
  };

  struct claim {
    claim_id id;
    bool of_client_go;
    bool working = false;
    bool superseded = false;
    excuse excused = excuse::none;  // Why rivals could take the record.
    true_time protected_until{};
    true_time frozen_until{};
    std::uint64_t revived_at = 0;  // The version with which it last wrote after an edit, which had put its record back.
    std::chrono::seconds lease_duration{};
    std::uint64_t version = 0;
    std::int32_t transitions = 0;
    damage suffered{};
    std::vector<sighting> sightings{};
  };

  /// At the deadline itself, the scheduler may take any of the moves that are due.
  static excuse past_its_time(const claim& c, true_time now) {
    if (now < c.protected_until) return excuse::none;
    if (c.of_client_go) return excuse::client_go_late;
    return now <= std::max(c.frozen_until, c.protected_until) ? excuse::frozen : excuse::none;
  }

  static excuse excuse_for(const claim& holder, const request& write, std::uint64_t life, true_time now,
                           bool has_history) {
    if (now >= holder.protected_until) return past_its_time(holder, now);
    const auto& suffered = holder.suffered;
    if (!suffered.edited) return excuse::none;
    if (write.from == program::client_go) {
      if (suffered.deleted || suffered.cleared || suffered.shortened) return excuse::client_go_takes;
      return suffered.restored ? excuse::forged : excuse::none;
    }

    bool saw_it = false;
    bool saw_last_write = false;
    bool saw_revival = false;
    for (const auto& s : holder.sightings) {
      if (s.life != life) continue;
      saw_it = s.first_step <= write.step;
      saw_last_write = s.step <= write.step && s.version == holder.version;
      saw_revival = s.step <= write.step && s.version >= holder.revived_at;
    }
    if (holder.of_client_go && (suffered.cleared || !saw_it)) return excuse::client_go_edited;
    // A taker that cannot read the history waits for its own duration instead.
    const bool history_saves = has_history && write.value.lease_duration >= holder.lease_duration;
    if (suffered.erased && !saw_it && !history_saves) return excuse::unseen;
    const bool looks_handed_over = suffered.restored || (suffered.counted && suffered.cleared) ||
                                   (holder.revived_at != 0 && !saw_revival && suffered.erased);
    return suffered.outranked || (looks_handed_over && !saw_last_write) ? excuse::forged : excuse::none;
  }

  claim* find(claim_id id) {
    const auto found = std::find_if(claims_.begin(), claims_.end(), [&](const claim& c) { return c.id == id; });
    return found == claims_.end() ? nullptr : &*found;
  }

  std::vector<claim> claims_;  // Those that may have work, or may yet start it.
  std::uint64_t newest_token_ = 0;
};

}  // namespace simulation
