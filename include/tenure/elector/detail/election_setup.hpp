#pragma once

#include <array>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

#include <tenure/elector/options.hpp>
#include <tenure/policy/release.hpp>
#include <tenure/policy/shutdown.hpp>

namespace tenure::detail {

class event_log;
class runtime;

using work_function = std::function<void(term)>;

/// The release and shutdown policies, whatever their types. They act once in a term, so not on the renew path.
struct ending_policies {
  bool releases = true;
  bool waits = true;
  std::function<work_ended(const running_work&)> wind_down{};  ///< Empty if there is only the work to wait for.
  std::function<void(held_lease&, work_ended)> conclude{};     ///< Empty if `releases` says it all.
};

template <class Release, class Shutdown>
ending_policies erase_policies([[maybe_unused]] Release release, [[maybe_unused]] Shutdown shutdown) {
  ending_policies erased{.releases = Release::releases, .waits = Shutdown::waits};
  if constexpr (Shutdown::waits && !std::is_same_v<Shutdown, stop_and_wait>) {
    erased.wind_down = [policy = std::make_shared<Shutdown>(std::move(shutdown))](const running_work& work) {
      return policy->wind_down(work);
    };
  }
  if constexpr (Release::releases && !std::is_same_v<Release, release_on_cancel>) {
    erased.conclude = [policy = std::make_shared<Release>(std::move(release))](held_lease& lease, work_ended proof) {
      policy->conclude(lease, std::move(proof));
    };
  }
  return erased;
}

struct lock_abilities {
  bool can_watch;
  bool has_history;
};

/// All that an election is made of, but for its lock.
struct election_setup {
  std::shared_ptr<runtime> threads{};
  elector_options options{};
  ending_policies policies{};
  std::shared_ptr<event_log> shared_log{};  ///< If set, it takes the place of `options.on_event`.
  std::array<const void*, 2> owners{};      ///< Those that wait for the election's callbacks, beside the election.
  /// `on_started_leading` returns at once, and finds threads for the work itself. So it is a job, and no work.
  bool start_is_brief = false;

  // These two, if set, are called on workers, and do not throw.
  std::function<void()> on_lost{};  ///< The term was lost before anything told it to finish.
  /// The term's work has ended, and the argument will conclude the lease. To put that off, take it and leave it empty.
  std::function<void(std::function<void()>&)> on_drained{};
};

}  // namespace tenure::detail
