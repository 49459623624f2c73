#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenure/election/time.hpp>

namespace tenure::detail::kube {

/// A handle to a term. Once it is finishing or invalid, it stays so.
template <class T>
concept term_handle = std::copyable<T> && std::equality_comparable<T> && requires(const T& handle) {
  { handle.valid() } -> std::same_as<bool>;
  { handle.finishing() } -> std::same_as<bool>;
};

/// A Pod that had the label at this resourceVersion.
struct label_bearer {
  std::string pod{};
  std::string version{};
};

enum class label_verb : std::uint8_t { list, remove, put };

struct label_request {
  static constexpr duration limit = std::chrono::seconds{3};

  label_verb verb = label_verb::list;
  std::string pod{};
  std::string if_version{};  ///< For a removal, so that if it lands late it cannot take a later leader's label.
};

enum class label_outcome : std::uint8_t { done, not_found, failed };

struct label_reply {
  label_outcome outcome = label_outcome::done;
  std::vector<label_bearer> bearers{};  ///< For a list.
  duration retry_after{};
};

/// What a watch on the label's bearers reports. `synced` ends a list, and names no Pod.
enum class label_news : std::uint8_t { added, modified, deleted, synced };

/// Every decision about the leader's label. It works in passes, each from a fresh list, and one is due when the
/// desired state changes or the watch shows something amiss. So a write that lands late is undone like any other. It
/// reads no clock, starts no thread and opens no socket.
template <term_handle Term>
class label_planner {
 public:
  explicit label_planner(std::string own_pod) : own_pod_{std::move(own_pod)} {}

  void lead(const Term& current, bool shown) {
    // Work that is left over from an earlier term must not take the label from a later one.
    if (is_over(current)) return;
    wanted_ = {current, shown};
    ++asked_;
  }

  void withdraw() {
    if (std::exchange(wanted_, {}).leading) ++asked_;
  }

  /// Gives how long to wait before the next news: two leaders that share a label by mistake fight over it, but slowly.
  [[nodiscard]] duration hear(label_news news, std::string_view pod) {
    if (!is_amiss(news, pod)) return duration::zero();
    ++asked_;
    return 4 * shortest_pause;
  }

  /// The request to make now, if any. Give its reply to `take` before asking again.
  [[nodiscard]] std::optional<label_request> next(instant now) {
    if (has_lapsed()) withdraw();
    if (pass_ && pass_->wanted != wanted_) pass_.reset();
    if (pass_) {
      if (auto request = next_patch()) return request;
      pass_.reset();
      done_ = begun_;
      pause_ = shortest_pause;
    }
    if (now < wake_at()) return std::nullopt;
    begun_ = asked_;
    retry_at_ = never;
    pass_ = pass{wanted_};
    return label_request{label_verb::list};
  }

  /// False if the request has failed, which ends its pass.
  bool take(label_reply reply, instant now) {
    const bool was_gone = reply.outcome == label_outcome::not_found && pass_->awaited == label_verb::remove;
    if (reply.outcome == label_outcome::done || was_gone) {
      if (pass_->awaited == label_verb::list) pass_->bearers = std::move(reply.bearers);
      return true;
    }
    pass_.reset();
    retry_at_ = after(now, std::max(pause_, reply.retry_after));
    pause_ = std::min(2 * pause_, longest_pause);
    return false;
  }

  /// After `next` gave nothing: when to ask again. News, a call of `lead` and the end of `leading()` bring it forward.
  [[nodiscard]] instant wake_at() const { return asked_ != begun_ || has_lapsed() ? long_ago : retry_at_; }

  [[nodiscard]] const std::optional<Term>& leading() const { return wanted_.leading; }

  /// Whether a whole pass has been made for what is wanted now.
  [[nodiscard]] bool settled() const { return done_ == asked_ && !has_lapsed(); }

 private:
  struct desired_state {
    std::optional<Term> leading{};
    bool shown = false;

    friend bool operator==(const desired_state&, const desired_state&) = default;
  };

  struct pass {
    desired_state wanted{};  // The pass is dropped if this changes.
    label_verb awaited = label_verb::list;
    std::vector<label_bearer> bearers{};
    std::size_t visited = 0;
    bool ours_has_it = false;
  };

  static constexpr duration shortest_pause = std::chrono::milliseconds{50};
  static constexpr duration longest_pause = std::chrono::seconds{2};

  static bool is_over(const Term& current) { return current.finishing() || !current.valid(); }

  [[nodiscard]] bool has_lapsed() const { return wanted_.leading && is_over(*wanted_.leading); }

  [[nodiscard]] bool is_amiss(label_news news, std::string_view pod) const {
    // Our label may have come and gone unseen.
    if (news == label_news::synced) return wanted_.shown;
    // After a gap in the watch, a label that went and came back is only `modified`.
    const bool bears = news != label_news::deleted;
    return pod == own_pod_ ? bears != wanted_.shown : bears && wanted_.leading;
  }

  /// The removals, and only then our own label.
  std::optional<label_request> next_patch() {
    while (pass_->visited < pass_->bearers.size()) {
      const auto& [pod, version] = pass_->bearers[pass_->visited++];
      const bool is_ours = pod == own_pod_;
      pass_->ours_has_it = pass_->ours_has_it || is_ours;
      if (is_ours ? wanted_.shown : !wanted_.leading) continue;
      pass_->awaited = label_verb::remove;
      return label_request{label_verb::remove, pod, version};
    }
    if (!wanted_.shown || std::exchange(pass_->ours_has_it, true)) return std::nullopt;
    pass_->awaited = label_verb::put;
    return label_request{label_verb::put, own_pod_};
  }

  std::string own_pod_;
  desired_state wanted_;
  std::optional<pass> pass_;
  std::uint64_t asked_ = 1;  // Passes are numbered. The first is that of start-up.
  std::uint64_t begun_ = 0;
  std::uint64_t done_ = 0;
  duration pause_ = shortest_pause;
  instant retry_at_ = never;
};

}  // namespace tenure::detail::kube
