#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenure/detail/async/deadline.hpp>
#include <tenure/detail/async/thread_pool.hpp>
#include <tenure/detail/config.hpp>
#include <tenure/detail/os/process.hpp>
#include <tenure/detail/text/exception.hpp>
#include <tenure/election/detail/jitter.hpp>
#include <tenure/kubernetes/detail/fence/fence_attempt.hpp>
#include <tenure/kubernetes/detail/fence/term_fence.hpp>
#include <tenure/kubernetes/fence.hpp>
#include <tenure/text.hpp>

namespace tenure::detail::kube {

/// Takes a process's terms through one fence, with one attempt under way at a time. It has no thread: terms that wait
/// together form a batch, and one of their callers makes the attempt for all. Thread-safe.
class fence_gate {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  fence_gate(kubernetes::client api, duration limit, duration settling_time)
      : api_{std::move(api)}, limit_{limit}, settling_time_{settling_time} {}

  [[nodiscard]] std::string server() const { return client_access::backend_of(api_)->server(); }

  /// Nothing until the server has said who we are.
  [[nodiscard]] std::optional<fence_names> names() const {
    const std::lock_guard lock{mutex_};
    return names_;
  }

  [[nodiscard]] std::vector<std::string> headers_of(std::string_view entry) const {
    return term_headers(names().value_or(fence_names{}), entry);
  }

  /// Whether the policy has refused a write of this kind since the last barrier.
  [[nodiscard]] bool covers(const kubernetes::resource& kind) const {
    const std::lock_guard lock{mutex_};
    return covered_.contains({kind.api_version, kind.plural, kind.subresource});
  }

  void note_cover(const kubernetes::resource& kind) {
    const std::lock_guard lock{mutex_};
    covered_.insert({kind.api_version, kind.plural, kind.subresource});
  }

  /// Learns the names, and opens a connection, ahead of the first term. If that fails, the first term tries again.
  void warm_up() noexcept { static_cast<void>(attempt({}, {}, deadline_in(limit_))); }

  /// Nothing once the term has passed. Gives up when it is no longer valid, or on a stop, or when its time is up.
  [[nodiscard]] std::optional<failure> pass(const term& entering, const std::stop_token& stop, time_point deadline) {
    deadline = std::min(deadline, deadline_in(limit_));
    failure last{errc::timed_out, "no answer in time from " + server(), false};
    auto settled_at = time_point::max();
    while (entering.valid() && !stop.stop_requested() && std::chrono::steady_clock::now() < deadline) {
      const auto joined = take_part(entering, stop, deadline);
      if (!joined) continue;
      if (!joined->fault) return std::nullopt;
      last = joined->fault->error;
      settled_at =
          joined->fault->is_installation ? std::min(settled_at, deadline_in(settling_time_)) : time_point::max();
      if (std::chrono::steady_clock::now() >= settled_at) break;
    }
    return last;
  }

 private:
  struct batch {
    std::vector<term> terms;
    bool has_ended = false;
    bool was_cut_short = false;  // By the stop or the deadline of the caller that made the attempt.
    fence_attempt::outcome fault;
  };

  /// Puts the term into the next batch, and gives that batch once it has ended. Null if it came to no result.
  std::shared_ptr<const batch> take_part(const term& entering, const std::stop_token& stop, time_point deadline) {
    std::unique_lock lock{mutex_};
    if (!next_) next_ = std::make_shared<batch>();
    const auto ours = next_;
    ours->terms.push_back(entering);
    if (!changed_.wait_until(lock, stop, deadline, [&] { return ours->has_ended || !is_busy_; })) {
      // A term holds its fence, so it must not be left here.
      if (ours == next_) ours->terms.erase(std::find(ours->terms.begin(), ours->terms.end(), entering));
      return nullptr;
    }
    if (!ours->has_ended) run_next(lock, stop, deadline);
    return ours->was_cut_short ? nullptr : ours;
  }

  /// After a failure it pauses first, and the batch grows meanwhile.
  void run_next(std::unique_lock<std::mutex>& lock, const std::stop_token& stop, time_point deadline) {
    is_busy_ = true;
    changed_.wait_until(lock, stop, std::min(resume_at_, deadline), [] { return false; });
    const auto running = std::exchange(next_, nullptr);
    lock.unlock();
    auto fault = attempt(running->terms, stop, deadline);
    lock.lock();
    running->was_cut_short = fault && (stop.stop_requested() || std::chrono::steady_clock::now() >= deadline);
    if (!fault) {
      failures_ = 0;
      covered_.clear();
    } else if (!running->was_cut_short) {
      const auto pause = random_.backoff(++failures_, std::chrono::milliseconds{2}, std::chrono::milliseconds{500});
      resume_at_ = deadline_in(std::max(pause, std::min(fault->error.retry_after, limit_)));
    }
    running->fault = std::move(fault);
    running->has_ended = true;
    is_busy_ = false;
    changed_.notify_all();
  }

  fence_attempt::outcome attempt(const std::vector<term>& terms, const std::stop_token& stop, time_point deadline) {
    try {
      // One request that is lost must not cost the whole limit.
      const fence_attempt once{api_, stop, deadline, std::max<duration>(limit_ / 6, std::chrono::seconds{5})};
      auto known = names();
      if (!known) {
        if (auto fault = once.identify(known)) return fault;
        const std::lock_guard lock{mutex_};
        names_ = known;
      }
      return terms.empty() ? std::nullopt : once.pass(*known, terms);
    } catch (...) {
      return fence_fault{{errc::unavailable, describe(std::current_exception()), false}};
    }
  }

  const kubernetes::client api_;
  const duration limit_;
  const duration settling_time_;

  mutable std::mutex mutex_;  // Guards all that follows, and each batch until it has ended.
  std::condition_variable_any changed_;
  std::optional<fence_names> names_;
  std::shared_ptr<batch> next_;  // The batch that terms may still join.
  std::set<std::array<std::string, 3>> covered_;
  bool is_busy_ = false;
  unsigned failures_ = 0;
  time_point resume_at_;
  jitter random_{random_bits()};
};

/// What a term keeps of its fence, for the clients that are bound to it.
class fenced_term final : public term_fence {
 public:
  fenced_term(std::shared_ptr<fence_gate> gate, const term& of)
      : gate_{std::move(gate)}, entry_{ledger_entry::of(of.lease(), of.token()).text()} {}

  [[nodiscard]] std::optional<failure> pass(const term& during, const std::stop_token& stop,
                                            std::chrono::steady_clock::time_point deadline) override {
    auto fault = gate_->pass(during, stop, deadline);
    if (!fault && during.valid()) has_passed_ = true;
    return fault;
  }

  [[nodiscard]] bool has_passed() const override { return has_passed_; }

  [[nodiscard]] std::vector<std::string> headers() const override { return gate_->headers_of(entry_); }

  [[nodiscard]] bool covers(const kubernetes::resource& kind) const override { return gate_->covers(kind); }

  [[nodiscard]] std::vector<std::string> probe_headers() const override { return gate_->headers_of(no_term); }

  bool learn_cover(const kubernetes::resource& kind, const kubernetes::response& reply) override {
    if (is_refused_by_policy(reply)) gate_->note_cover(kind);
    return is_refused_by_policy(reply);
  }

  /// A server that has just started refuses to impersonate until it has read its roles.
  [[nodiscard]] bool has_refused(const kubernetes::response& reply) const override {
    return is_refused_by_policy(reply) || is_forbidden_with(reply, " cannot impersonate ");
  }

 private:
  std::shared_ptr<fence_gate> gate_;
  std::string entry_;
  std::atomic<bool> has_passed_{false};
};

}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

TENURE_INLINE fence::fence(const cluster& of, const fence_options& options) {
  if (options.limit <= duration::zero()) throw settings_error{"the fence's limit must be longer than 0s"};
  if (options.settling_time < duration::zero()) throw settings_error{"the fence's settling time must not be negative"};
  gate_ = std::make_shared<detail::kube::fence_gate>(client{of}, options.limit, options.settling_time);
  std::make_shared<detail::thread_pool>()->post([gate = gate_] { gate->warm_up(); });
}

TENURE_INLINE void fence::operator()(const term& begun) const {
  const auto refuse = [&](const std::string& why) {
    return fence_error{"the term of " + in_quotes(begun.lease()) + " cannot pass the fence: " + why};
  };
  if (begun.token() == fencing_token{}) throw refuse("it has no Lease; turn leader election on, or the fence off");
  const std::shared_ptr<detail::kube::term_fence> fenced = std::make_shared<detail::kube::fenced_term>(gate_, begun);
  // First, so that no write of this term goes unchecked, however the rest turns out.
  detail::access::state(begun)->writes().set_fence(gate_->server(), fenced);
  const auto fault = fenced->pass(begun, begun.finish_token(), detail::deadline_in(unbounded));
  if (fault && begun.valid() && !begun.finishing()) throw refuse(fault->message);
}

}  // namespace tenure::kubernetes
