// The flags of `tenure run`. The folder run/ does the work, and docs/command.md is the manual.

#include <csignal>

#include <algorithm>
#include <array>
#include <cctype>
#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tenure/election/note.hpp>
#include <tenure/elector/options.hpp>
#include <tenure/text.hpp>

#include "cli/run/options.hpp"
#include "cli/shared_flags.hpp"
#include "cli/verbs.hpp"
#include "common/heartbeat_flags.hpp"

namespace cli {
namespace {

using namespace std::chrono_literals;

constexpr const char* run_examples = R"(The command follows "--", and gets TENURE_IDENTITY and TENURE_TOKEN.
Exits as it did, or with 75 after a loss. A variable such as TENURE_RUN_GRACE_PERIOD stands in for each flag.

Examples:
  tenure run backup -- ./backup.sh --full
  tenure run upgrade --preset single-node --wait 5m -- systemctl restart k3s
  tenure run --lock-file /run/lock/backup.lease --wait 0s -- ./backup.sh
  tenure run db --stop-signal INT --signal-command-only --health-command pg_isready -- postgres)";

/// Such as `INT`, `SIGINT`, `int` or `2`. Only these can be caught, and mean nothing to job control.
int signal_named(const std::string& text) {
  constexpr std::array<std::pair<std::string_view, int>, 8> signals{{{"TERM", SIGTERM},
                                                                     {"INT", SIGINT},
                                                                     {"QUIT", SIGQUIT},
                                                                     {"HUP", SIGHUP},
                                                                     {"USR1", SIGUSR1},
                                                                     {"USR2", SIGUSR2},
                                                                     {"WINCH", SIGWINCH},
                                                                     {"PWR", SIGPWR}}};
  std::string name = text;
  for (char& letter : name) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  if (name.starts_with("SIG")) name.erase(0, 3);
  std::string known;
  for (const auto& [each, number] : signals) {
    if (name == each || text == std::to_string(number)) return number;
    known.append(known.empty() ? "" : ", ").append(each);
  }
  throw tenure::settings_error{tenure::in_quotes(text) + " is none of the signals " + known};
}

void add_election_flags(command_line& line, wrapper::run_options& to) {
  line.add_text({"--identity,--holder", "ID", "Default: <hostname>_<uuid>"}, to.identity);
  line.add_duration("--wait", "Give up if the Lease is not won by then; default: never", to.wait);
  line.add_duration("--wall-clock-skew", "Judge expiry by the wall clock, given that no two differ by more",
                    to.wall_clock_skew);
  line.add_switch("--rejoin", "After a loss, a failed health check or a step-down, be a standby again", to.rejoin);
  line.add_switch("--refuse-handover", "Take no part in \"tenure handover\", as a leader or as a standby",
                  to.refuse_handover);
  line.add_text({"--resume-file", "FILE", "Note each term here, for a witness or a restart"}, to.resume_file);
  line.add_switch("--leave-to-witness", "After a restart, wait for a witness that has a delay", to.leave_to_witness);
  const auto read_note = [&to](const std::string& text) {
    tenure::validate_note(text);
    to.note = text;
  };
  line.add({.names = "--note",
            .value = "TEXT",
            .help = "Publish this with each term, such as an address",
            .may_be_empty = true},
           read_note);
  line.add_switch("-q,--quiet", "Log only what goes wrong", to.quiet);
}

void add_process_flags(command_line& line, wrapper::run_options& to) {
  line.add({"--stop-signal", "SIGNAL", "What tells the command to stop; default: the signal that came, or TERM"},
           [&to](const std::string& text) { to.stop_signal = signal_named(text); });
  line.add({"--step-down-signal", "SIGNAL", "On this signal, stop the command and hand the Lease over"},
           [&to](const std::string& text) { to.step_down_signal = signal_named(text); });
  line.add_switch("--signal-command-only", "Signal the command alone; SIGKILL is still for all",
                  to.signal_command_only);
  line.add_switch("--wait-for-daemons", "The default; with =false, daemons stay after the command, without the Lease",
                  to.wait_for_daemons);
  line.add_text({"--cleanup-command", "SHELL_LINE", "Run this before the release, however the work ended"},
                to.cleanup_command);
  line.add_duration("--cleanup-timeout", "A longer clean-up is killed, and has failed; default 10s",
                    to.cleanup_timeout);
}

void add_service_flags(command_line& line, wrapper::run_options& to) {
  line.add_text({"--health-probe-bind-address", "[HOST]:PORT", "Serve /healthz, /readyz and /leader"},
                to.probe_address);
  line.add_text({"--metrics-bind-address", "[HOST]:PORT", "Serve /metrics"}, to.metrics_address);
  line.add_switch("--events", "Record changes of leader as Kubernetes Events", to.events);
  line.add_text({"--leader-label", "KEY[=VALUE]", "Keep this label on the leader's Pod"}, to.leader_label);
}

void require_within_a_day(const std::string& flag, std::optional<tenure::duration> span, tenure::duration least) {
  if (!span || (*span >= least && *span <= 24h)) return;
  throw tenure::settings_error{flag + " must be between " + tenure::format_duration(least) + " and 24h"};
}

struct health_flags {
  wrapper::health_options given{};
  std::optional<tenure::duration> period{};
  std::optional<tenure::duration> timeout{};

  void add_to(command_line& line) {
    line.add_text({"--health-command", "SHELL_LINE", "Stop the command and hand over if this keeps failing"},
                  given.command);
    line.add_duration("--health-period", "The time between checks; default: the retry period", period);
    line.add_duration("--health-timeout", "A longer check has failed; default: the period, and 1s at least", timeout);
    line.add_number({"--health-failures", "N", "So many failed checks in a row are unhealthy; default 3"},
                    given.failures);
    line.add_duration("--health-start-period", "For this long, failures before the first pass do not count; default 0s",
                      given.start_period);
  }

  [[nodiscard]] wrapper::health_options resolve(const tenure::timings& timings) const {
    require_within_a_day("--health-period", period, 1ms);
    require_within_a_day("--health-timeout", timeout, 1ms);
    require_within_a_day("--health-start-period", given.start_period, 0s);
    if (given.failures == 0) throw tenure::settings_error{"--health-failures must be at least 1"};
    const wrapper::health_options unset;
    const bool is_tuned =
        period || timeout || given.failures != unset.failures || given.start_period != unset.start_period;
    if (is_tuned && given.command.empty())
      throw tenure::settings_error{"the --health-... timings need --health-command"};
    wrapper::health_options health = given;
    health.period = period.value_or(timings.retry_period);
    health.timeout = timeout.value_or(std::max<tenure::duration>(health.period, 1s));
    return health;
  }
};

}  // namespace

int run(command_line& line) {
  wrapper::run_options options;
  common::timing_flags timing;
  common::heartbeat_flags heartbeat;
  health_flags health;
  options.lock.one_shot = false;
  options.lock.add_to(line);
  add_timing_flags(line, timing);
  for (const auto& each : heartbeat.flags()) line.add({each.name, each.value, each.help}, each.read);
  add_election_flags(line, options);
  add_process_flags(line, options);
  health.add_to(line);
  add_service_flags(line, options);
  line.add_command(options.command);
  line.take_variables("TENURE_RUN_");
  line.parse(run_examples);

  if (options.command.empty()) throw tenure::settings_error{"give a command, as in: tenure run NAME -- COMMAND..."};
  if (options.step_down_signal == SIGTERM || options.step_down_signal == SIGINT) {
    throw tenure::settings_error{"--step-down-signal cannot be TERM or INT, which ask tenure to exit"};
  }
  require_within_a_day("--wall-clock-skew", options.wall_clock_skew, 0s);
  require_within_a_day("--cleanup-timeout", options.cleanup_timeout, 1ms);
  if (options.cleanup_timeout && options.cleanup_command.empty()) {
    throw tenure::settings_error{"--cleanup-timeout needs --cleanup-command"};
  }
  if (options.leave_to_witness && options.resume_file.empty()) {
    throw tenure::settings_error{"--leave-to-witness needs --resume-file"};
  }
  if (!options.wait_for_daemons && !options.resume_file.empty()) {
    throw tenure::settings_error{
        "a daemon that stays would keep the lock of --resume-file; give that or --wait-for-daemons=false"};
  }
  options.lock.has_other_file = !options.resume_file.empty();
  if (options.identity.empty()) options.identity = tenure::default_identity();
  options.timings = tenure::resolve(timing.choice);
  options.heartbeat = heartbeat.resolve();
  options.grace_period = timing.grace_period;
  options.health = health.resolve(options.timings);
  return wrapper::supervise(options);
}

}  // namespace cli
