#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include <tenure/kubernetes/connect_options.hpp>
#include <tenure/lock/any_lock.hpp>

#include "cli/command_line.hpp"
#include "cli/etcd_flags.hpp"

namespace tenure::kubernetes {
class cluster;
}  // namespace tenure::kubernetes

namespace cli {

/// NAME, and the flags that say where that lock is. It must stay where it is from `add_to` until the line is parsed.
struct lock_flags {
  std::string name{};
  std::string lock_file{};
  bool has_other_file = false;  ///< Which `trust_volume` may be meant for.
  bool trust_volume = false;
  tenure::kubernetes::connect_options cluster{};
  etcd_flags etcd{};
  bool one_shot = true;  ///< The verb may send its request only once, so it waits for an exec plugin's first run.

  void add_to(command_line& line);
};

/// The Lease, etcd key or lock file that the command line names. Being one type, it has the elector and the steps
/// compiled once.
class chosen_lock : public tenure::any_lock {
 public:
  /// `stop` ends the wait for an exec plugin. Throws `tenure::settings_error`.
  explicit chosen_lock(const lock_flags& asked, const std::stop_token& stop = {});

  /// The Lease's cluster, which lives as long as the lock or a copy of it. Null for a key or a file.
  [[nodiscard]] const tenure::kubernetes::cluster* cluster() const { return cluster_.get(); }

 private:
  using shared_cluster = std::shared_ptr<const tenure::kubernetes::cluster>;

  chosen_lock(tenure::any_lock lock, shared_cluster of);
  static chosen_lock open(const lock_flags& asked, const std::stop_token& stop);

  shared_cluster cluster_;
};

}  // namespace cli
