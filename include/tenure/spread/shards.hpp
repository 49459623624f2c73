#pragma once

#include <concepts>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <tenure/elector/steering.hpp>
#include <tenure/spread/detail/shard_layout.hpp>
#include <tenure/spread/shard.hpp>

namespace tenure {

/// For `run_shards`.
struct shard_options {
  elector_options election{};   ///< For each shard's elector. They share one identity.
  tenure::steering steering{};  ///< A spread's. Without it, the first replica to start leads every shard.
  /// The lock that the job has when it runs without shards, which no other job may use. Unset means the shards' name
  /// without the index, and empty means that there is none.
  std::optional<std::string> unsharded_lease{};
};

/// Campaigns for each shard's lock, `make_lock(shard.lease)`, and calls `work(term, shard)` on a library thread in each
/// term, so for several shards at once. It blocks until `stop`, or until one of the elections ends, which stops the
/// others. It gives the first outcome that is a failure, if any is. Throws `settings_error` before any election starts.
///
/// It takes no shard while replicas with another count, or with no shards, lead. To tell, it also calls `make_lock` on
/// library threads, for the unsharded lock and for shards past the last. A throw then means that there is no such lock.
template <std::invocable<const std::string&> MakeLock, std::invocable<term, const shard&> Work,
          clock_policy Clock = boot_clock>
outcome run_shards(std::stop_token stop, const std::vector<shard>& parts, MakeLock make_lock, Work work,
                   shard_options options = {}, Clock time = {}) {
  if (parts.empty()) throw settings_error{"there are no shards to run"};
  std::stop_source ending;
  const std::stop_callback on_stop{stop, [&ending] { ending.request_stop(); }};
  auto& each = options.election;
  if (each.identity.empty()) each.identity = default_identity();
  each.on_ended = [&ending, tell = std::move(each.on_ended)](const outcome& ended) {
    ending.request_stop();
    if (tell) tell(ended);
  };

  const auto make_any = std::make_shared<const detail::lock_maker>(
      [&make_lock](const detail::lease_id& id) { return any_lock{std::invoke(make_lock, id.name)}; });
  const auto layout =
      std::make_shared<detail::shard_layout>(make_any, [time] { return detail::moment{time.now(), time.wall_now()}; });
  const detail::shard_layout::closer closes{*layout};
  std::map<std::string, std::uint32_t> counts;
  for (const auto& part : parts) {
    const auto job = detail::job_of(part);
    if (counts.try_emplace(job, part.count).first->second == part.count && part.count > 0) continue;
    throw settings_error{"the shards of " + in_quotes(job) + " must all have one count, which is not 0"};
  }
  for (const auto& [job, count] : counts)
    layout->add({"", job, count, options.unsharded_lease.value_or(job)}, each.timings);

  const driver<Clock> threads{std::move(time)};
  std::list<elector<any_lock, Clock>> elections;
  for (const auto& part : parts) {
    const detail::lease_id id{"", part.lease};
    elections.emplace_back(each.campaign ? layout->lock_for(id) : (*make_any)(id), each, threads);
  }
  std::vector<std::shared_ptr<void>> tokens;
  for (auto& election : elections) {
    if (options.steering) tokens.push_back(options.steering(layout->steered(handle_of(election))));
  }
  auto next = parts.begin();
  for (auto& election : elections) {
    election.start(stop, [&work, part = &*next++](term current) { std::invoke(work, current, *part); });
  }

  std::mutex mutex;
  std::unique_lock lock{mutex};
  std::condition_variable_any{}.wait(lock, ending.get_token(), [] { return false; });
  tokens.clear();
  for (auto& election : elections) election.request_stop();
  std::optional<outcome> result;
  for (auto& election : elections) {
    auto ended = election.join();
    if (!result || (result->exit_code() == 0 && ended.exit_code() != 0)) result = std::move(ended);
  }
  return *result;
}

}  // namespace tenure
