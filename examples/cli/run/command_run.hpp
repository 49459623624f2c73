#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "cli/run/channel.hpp"
#include "cli/run/process_tree.hpp"
#include "cli/run/surroundings.hpp"

namespace cli::wrapper {

/// One run of the command, in the keeper: it starts the command, signals it and its descendants, runs health checks,
/// and the clean-up, and tells `tenure` when no work is left. It never blocks.
class command_run {
 public:
  command_run(surroundings& around, process_tree& tree, channel& to_tenure, const message& start);

  void obey(const message& order);

  /// From now on `advance` kills every descendant.
  void kill();
  [[nodiscard]] bool is_killing() const { return killing_since_.has_value(); }
  [[nodiscard]] bool is_cleaning() const { return cleaner_ != 0; }

  /// Deals with what has happened to the processes. True once no work is left.
  [[nodiscard]] bool advance();

  /// When to call `advance` again, even if no child has changed its state.
  [[nodiscard]] instant wake_at() const { return wake_at_; }

 private:
  void reap();
  void on_change(pid_t child, int status);
  void on_command_exit(int code);
  void pass_signal(int number);
  void stop(int number, bool command_only);
  void signal_command(int number) const;
  void lend_terminal_if_wanted();
  void start_check();
  void cancel_check();
  [[nodiscard]] bool advance_kill();
  [[nodiscard]] bool advance_after_exit();
  [[nodiscard]] bool finish(const std::vector<process>& daemons);
  void report_end();

  surroundings& around_;
  process_tree& tree_;
  channel& to_tenure_;
  instant wake_at_ = never;

  pid_t command_ = 0;  // Also the id of its process group.
  std::optional<int> exit_code_;
  instant exited_at_;
  bool was_signalled_ = false;
  bool stopping_ = false;
  bool daemons_are_work_;
  bool wants_terminal_ = false;
  bool has_named_work_ = false;

  std::optional<instant> killing_since_;
  bool has_named_survivors_ = false;

  std::string token_;
  std::string daemons_;  // The names of those that stay.
  pid_t cleaner_ = 0;
  std::optional<int> cleanup_code_;

  pid_t checker_ = 0;
  std::optional<int> running_check_;  // Its serial, unless it was cancelled.
  std::optional<int> waiting_check_;  // It starts once the last checker has ended.
};

}  // namespace cli::wrapper
