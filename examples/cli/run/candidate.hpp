#pragma once

#include <memory>
#include <optional>

#include <tenure/election/event.hpp>
#include <tenure/elector/status.hpp>
#include <tenure/lock/any_lock.hpp>
#include <tenure/term.hpp>

#include "cli/run/surroundings.hpp"

namespace cli::wrapper {

/// The elector of `tenure run`. It wakes the main thread when a term begins and when the election ends. Thread-safe.
///
/// The command is not the elector's work. If it were, the watchdog would answer a late command by ending this process,
/// and what has to end is the command. So the watchdog's deadline goes to the kill timer, and no term is over until
/// the command is said to have ended.
class candidate {
 public:
  /// Sends nothing. Throws `tenure::settings_error`.
  candidate(const surroundings& around, tenure::any_lock lock, tenure::observer on_event);
  candidate(const candidate&) = delete;
  candidate& operator=(const candidate&) = delete;
  ~candidate();

  void start();
  void request_stop();
  void step_down();
  void join();

  [[nodiscard]] std::optional<tenure::term> current_term() const;
  [[nodiscard]] tenure::election_status status() const;

  /// Holds back any release, and any later term, until `end_work`. False if the term is finishing, since its release
  /// may be under way.
  [[nodiscard]] bool begin_work(const tenure::term& current);
  void end_work();

 private:
  struct state;
  std::unique_ptr<state> state_;
};

}  // namespace cli::wrapper
