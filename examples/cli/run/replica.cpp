#include "cli/run/replica.hpp"

#include <exception>
#include <utility>

#include <tenure/manager/health.hpp>
#include <tenure/text.hpp>

#include "cli/run/probes.hpp"

namespace cli::wrapper {
namespace {

/// Leaves out the elector's talk of its work, of which it has none.
tenure::observer election_log(const tenure::log_queue& log, std::string identity) {
  return [log, identity = std::move(identity)](tenure::event news) {
    using enum tenure::event_kind;
    const bool is_of_deputy = !news.fields.empty() && news.fields.front().name == "deputy";
    if (news.kind == new_leader && !news.leader.empty() && news.leader != identity) {
      news.message = "waiting for " + tenure::in_quotes(news.leader) + ", who leads";
    } else if (news.severity() == tenure::severity::info && news.kind != started_leading && news.kind != released &&
               !is_of_deputy) {
      return;
    }
    log(news);
  };
}

chosen_lock open_lock(lock_flags flags, const tenure::log_queue& log) {
  flags.cluster.on_event = log;
  return chosen_lock{flags};
}

int take_turns(replica& self) {
  for (std::optional<tenure::term> previous;;) {
    const auto won = stand_by(self, previous);
    if (const int* code = std::get_if<int>(&won)) return *code;
    previous = std::get<tenure::term>(won);
    if (const auto code = lead(self, *previous)) return *code;
    self.say(tenure::event_kind::info, "a standby again");
  }
}

int run_replica(const run_options& options, const tenure::log_queue& log) {
  replica self{options, log};
  if (best_child_source() == child_source::none) {
    self.say(tenure::event_kind::warning,
             "/proc is missing or shows another PID namespace, so only the command's process group can be signalled");
  }
  if (const auto code = await_credentials(self)) return *code;
  self.election.start();
  const int code = take_turns(self);
  self.leave_election();
  self.election.join();
  return code;
}

}  // namespace

replica::replica(const run_options& given, tenure::log_queue to)
    : options{given},
      around{given},
      keeper{around},
      log{std::move(to)},
      lock{open_lock(given.lock, log)},
      election{around, lock, with_events(given, lock, election_log(log, given.identity))},
      probe_servers{serve_probes(
          given, [this] { return tenure::health_of(election.status(), serving); }, log)},
      label{given, lock, log} {}

void replica::say(tenure::event_kind kind, std::string text) const {
  log({.kind = kind, .message = std::move(text), .lease = election.status().lease});
}

void replica::leave_election() {
  leaving = true;
  election.request_stop();
}

int supervise(const run_options& options) {
  const auto log = make_log(options);
  try {
    const int code = run_replica(options, log);
    log.flush();
    return code;
  } catch (const std::exception&) {
    log.flush();
    throw;
  }
}

}  // namespace cli::wrapper
