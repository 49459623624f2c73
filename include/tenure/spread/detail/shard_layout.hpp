#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <tenure/elector/steering.hpp>
#include <tenure/lock/any_lock.hpp>
#include <tenure/spread/detail/layout_lease.hpp>
#include <tenure/spread/shard.hpp>

namespace tenure::detail {

class layout_keeper;

/// Throws if there can be no such lock.
using lock_maker = std::function<any_lock(const lease_id&)>;

/// The name that `shards` was given. Throws `settings_error` for a shard that it did not make.
std::string job_of(const shard& part);

/// Stands between the electors of a layout and their locks, and carries out what a `layout_keeper` decides.
///
/// It has no thread and no timer: the electors' own requests start the rounds. Its steps run one at a time, on
/// whichever thread brought the first, so no lock is called twice at once. Thread-safe once all jobs are added.
class shard_layout : public std::enable_shared_from_this<shard_layout> {
 public:
  shard_layout(std::weak_ptr<const lock_maker> make_lock, std::function<moment()> clock);

  void add(const sharded_job& job, const timings& periods);
  /// For an elector. Its writes wait for a round, or fail, unless the layout admits them.
  [[nodiscard]] any_lock lock_for(const lease_id& id);
  /// The same handle, but that the election counts as unfit while the layout is kept waiting.
  [[nodiscard]] election_handle steered(election_handle plain);
  /// Waits for the step that is under way, takes no more, and destroys the locks.
  void close();

  struct closer {
    shard_layout& layout;
    ~closer() { layout.close(); }
  };

 private:
  class elector_lock;
  using request = layout_request;
  using step = std::function<void(shard_layout&)>;

  void post(step next);
  /// A callback for a lock, which hands its argument to `take` in a step.
  template <class Result, class Take>
  [[nodiscard]] auto in_step(Take take);
  template <class Reply, class Call>
  void call(const lease_id& id, const Reply& reply, Call make);
  void send_write(const request& write, duration limit, const write_reply& reply);
  void admit(request write, duration limit, const write_reply& reply);
  void begin_round_if_due();
  void go_on();

  const std::weak_ptr<const lock_maker> make_lock_;
  const std::function<moment()> clock_;

  // Only for the steps.
  const std::shared_ptr<layout_keeper> keeper_;  // Behind a pointer, so that only the bodies compile it.
  std::map<lease_id, any_lock> locks_;
  bool is_in_round_ = false;
  std::uint64_t batches_ = 0;  // The requests of a round go out in batches.
  std::size_t unanswered_ = 0;
  duration patience_{};
  instant answers_due_;
  std::vector<step> after_round_;

  std::mutex mutex_;  // Guards all below.
  std::condition_variable idle_;
  std::deque<step> steps_;
  std::thread::id runner_;
  bool is_closed_ = false;
  std::string obstacle_;
};

}  // namespace tenure::detail

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/spread/detail/shard_layout.ipp>
#endif
