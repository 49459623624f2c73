// `tenure run` while it waits for the Lease.

#include <csignal>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include <tenure/election/duration_text.hpp>
#include <tenure/election/outcome.hpp>
#include <tenure/kubernetes/cluster.hpp>
#include <tenure/text.hpp>

#include "cli/run/replica.hpp"
#include "cli/shared_flags.hpp"

namespace cli::wrapper {
namespace {

/// Gives the exit code if a signal ends a standby. The others are meant for a running command, as SIGHUP to reload is.
std::optional<int> take_signals(const surroundings& around) {
  while (const auto signal = around.signals.take()) {
    const int number = signal->number;
    if (signal_queue::asks_to_stop(number)) return 128 + number;  // Not 0, since the command has not done its work.
    if (number == around.options.step_down_signal) continue;      // It may be sent to every replica.
    const bool ends = number == SIGQUIT || (number == SIGHUP && around.tty.has_hung_up());
    if (ends && !signal_queue::is_ignored(number)) return 128 + number;
  }
  return std::nullopt;
}

/// For when `--wait` is up. Until `patient_until` the elector still gets to look once, and to take a Lease that it
/// finds free. A record that looks abandoned is waited out, since it would otherwise refuse every later run too.
std::optional<int> give_up(const replica& self, const tenure::election_status& standing, instant patient_until) {
  if (standing.looks_abandoned && !standing.fault) return std::nullopt;
  const bool may_win = (!standing.fault && standing.leader.empty()) || standing.bidding;
  if (may_win && now() < patient_until) return std::nullopt;

  std::string why =
      standing.leader.empty() ? "its last holder may still be working" : tenure::in_quotes(standing.leader) + " leads";
  if (standing.fault) why = standing.fault->message;
  self.say(tenure::event_kind::error, "gave up waiting for the lease: " + why);
  return standing.fault ? tenure::exit_codes::unavailable : tenure::exit_codes::failed;
}

}  // namespace

std::optional<int> await_credentials(replica& self) {
  if (self.options.wait == tenure::unbounded || self.lock.cluster() == nullptr) return std::nullopt;
  std::atomic<bool> done = false;
  const std::jthread waiter{[&](const std::stop_token& stop) {
    self.lock.cluster()->wait_for_credentials(stop);
    done = true;
    signal_queue::wake();
  }};
  for (std::array sources{self.around.signals.interest()};; wait_for_any(sources, never)) {
    if (const auto code = take_signals(self.around)) return code;
    if (done) return std::nullopt;
  }
}

std::variant<tenure::term, int> stand_by(replica& self, const std::optional<tenure::term>& previous) {
  const instant give_up_at = from_now(self.options.wait);
  const duration patience = default_request_limit(self.options.timings);
  instant patient_until = from_now(patience);
  while (true) {
    // Signals that are already here come first: once asked to stop, we start nothing.
    if (const auto code = take_signals(self.around)) return *code;
    static_cast<void>(self.keeper.reports());
    if (!self.keeper.is_alive()) {
      self.say(tenure::event_kind::error, "the keeper process is gone");
      return tenure::exit_codes::failed;
    }
    const auto won = self.election.current_term();
    if (won && won != previous && !won->finishing()) return *won;

    const auto standing = self.election.status();
    if (standing.role == tenure::role::ended) return tenure::exit_codes::lost;
    if (standing.looks_abandoned && !standing.fault && now() >= give_up_at) patient_until = from_now(patience);
    if (now() >= give_up_at && standing.role == tenure::role::standby) {
      if (const auto code = give_up(self, standing, patient_until)) return *code;
    }
    self.keeper.wait(std::max(give_up_at, now() + 10ms));
  }
}

}  // namespace cli::wrapper
