#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <limits>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <tenure/detail/async/deadline.hpp>
#include <tenure/election/note.hpp>
#include <tenure/election/result.hpp>
#include <tenure/lock/detail/await.hpp>

namespace tenure::detail {

/// Ends a check that cannot go on.
struct law_broken {
  std::string sentence;
};

inline void demand(bool holds, const std::string& sentence) {
  if (!holds) throw law_broken{sentence};
}

/// `result`, unless it is a failure: the laws are checked on a healthy store.
template <class Result>
Result answered(Result result) {
  if (const auto* fault = std::get_if<failure>(&result)) throw law_broken{"a request failed: " + fault->message};
  return result;
}

/// All that a lock has passed to a reply or a sink.
template <class Result>
class result_log {
 public:
  [[nodiscard]] auto receiver() const {
    return [state = state_](Result result) {
      const std::lock_guard guard{state->mutex};
      state->results.push_back(std::move(result));
      state->grew.notify_all();
    };
  }

  [[nodiscard]] std::vector<Result> results() const {
    const std::lock_guard guard{state_->mutex};
    return state_->results;
  }

  /// Whether `wanted` or a failure came within `limit`.
  [[nodiscard]] bool await(const Result& wanted, duration limit) const {
    const auto ends_wait = [&](const Result& seen) { return seen == wanted || std::holds_alternative<failure>(seen); };
    std::unique_lock guard{state_->mutex};
    return state_->grew.wait_until(guard, deadline_in(limit), [&] {
      return std::any_of(state_->results.begin(), state_->results.end(), ends_wait);
    });
  }

 private:
  struct shared {
    std::mutex mutex;
    std::condition_variable grew;
    std::vector<Result> results;
  };
  std::shared_ptr<shared> state_ = std::make_shared<shared>();
};

/// Records that a careless encoding would change. A Kubernetes Lease can hold each of them.
inline std::vector<record> awkward_records() {
  using std::chrono::seconds;
  constexpr auto most = std::numeric_limits<std::int32_t>::max();
  const wall_time time{std::chrono::microseconds{1'700'000'000'000'001}};
  const std::vector<std::string> holders{" a \"quoted\\\" name: {x}, 'y' #z %s %41 \\x41 ", "two\nlines\r\n\tand a tab",
                                         "\xC3\xA9\xE2\x80\xA8\xF0\x9F\x94\x92", "null", std::string(1000, 'h')};
  std::vector<record> records;
  for (const auto& holder : holders) {
    const auto state = static_cast<mark_state>(records.size() % mark_state_names.size());
    const term_mark mark{state, ~std::uint64_t{}, most, seconds{most}, holder};
    records.push_back({holder, seconds{most}, wall_time{}, time, most, mark});
  }
  records.emplace_back();                                                 // Every field has to be cleared, not merged.
  records.push_back({.mark = term_mark{.state = mark_state::released}});  // Only the mark changes.
  return records;
}

/// The same for annotations: each is set, changed and removed, alone and with another.
inline std::vector<term_annotations> awkward_annotations() {
  const std::string awkward = " \"quoted\\\" \\x41 #: two\nlines\r\n\t\xC3\xA9\xE2\x80\xA8 ";
  return {
      {awkward, ""}, {std::string(max_note_bytes + 64, 'n'), awkward}, {"", "none"}, {"", "", awkward, "beats"}, {}};
}

}  // namespace tenure::detail
