#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "cli/run/channel.hpp"
#include "cli/run/process_tree.hpp"
#include "cli/run/surroundings.hpp"

namespace cli::wrapper {

/// `tenure`'s side of the keeper, which is its child and the command's parent. Use it on the main thread.
///
///     tenure ── lease-keeper ── the command ── its descendants
///
/// Both are subreapers, so the work stays below whichever of them lives. If the keeper dies or does not answer, this
/// class kills the work in its place, and gives the reports that the keeper would have sent.
class keeper {
 public:
  /// Forks it. Make it before any thread or connection, so that its process inherits neither.
  explicit keeper(surroundings& around);
  keeper(const keeper&) = delete;
  keeper& operator=(const keeper&) = delete;

  /// Ends the keeper's process, so no work may be left.
  ~keeper();

  [[nodiscard]] bool is_alive() const { return id_ != 0; }

  void send(const message_head& order, const std::string& text = {});

  /// Has all the work killed. An `ended` report follows, unless some of it cannot be killed.
  void kill_work();

  /// Sleeps until there may be a report or a signal, or until `deadline`.
  void wait(instant deadline) const;

  /// What has happened since the last call. Call it after taking the signals, since it reaps the children.
  [[nodiscard]] std::vector<message> reports();

 private:
  void on_change(pid_t child, int status);
  void note(const message& report);
  void help_to_kill();
  void kill_in_its_place(std::vector<message>& news);
  [[nodiscard]] bool clean_in_its_place();

  surroundings& around_;
  process_tree orphans_;
  std::optional<channel> channel_;
  pid_t id_ = 0;

  /// From `start` until `ended`.
  struct run {
    std::string token{};
    pid_t command = 0;
    std::optional<instant> killing_since{};
    bool survivors_named = false;
    bool keeper_cleans = false;
    pid_t own_cleaner = 0;  // In the keeper's place.
    std::optional<int> cleanup_code{};
  };
  std::optional<run> run_;
};

}  // namespace cli::wrapper
