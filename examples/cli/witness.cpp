// `tenure witness`.

#include <string>

#include <tenure/kubernetes/witness.hpp>
#include <tenure/shutdown_signal.hpp>

#include "cli/cluster.hpp"
#include "cli/etcd_flags.hpp"
#include "cli/shared_flags.hpp"
#include "cli/verbs.hpp"

namespace cli {
namespace {

constexpr const char* witness_examples =
    R"(Runs beside a leader until SIGTERM and the end of its terms, and serves every Lease and lock file that the leader notes in the file.
With --etcd, the locks that the file names are keys there.
It needs no timings. Given a replica's, it waits as long for an answer as that may, and checks --delay against them.
Exits with 0, or with 69 if the grace period ended before a release that was due.

Examples:
  tenure witness --resume-file /var/run/my-operator/resume
  tenure witness --resume-file /var/run/my-operator/resume --delay 2s
  tenure witness --resume-file /var/run/my-server/resume --etcd https://10.0.0.1:2379)";

/// A key may look like a path or like a Lease's name, so only the flags can tell them apart.
tenure::lock_finder finder_for(const etcd_flags& etcd, const tenure::kubernetes::connect_options& cluster) {
  const auto keys = etcd.connect();
  if (!keys) return tenure::kubernetes::leases_and_lock_files(cluster);
  refuse_cluster_flags(cluster, "--etcd");
  return [of = *keys](const std::string& name) -> tenure::witnessed_lock { return of.key(name); };
}

}  // namespace

int witness(command_line& line) {
  const auto stop = tenure::shutdown_signal();
  std::string resume_file;
  tenure::witness_options options;
  tenure::kubernetes::connect_options cluster;
  etcd_flags etcd;
  common::timing_flags timing;
  line.add_text(
      {.names = "--resume-file", .value = "FILE", .help = "The leader's; it need not exist yet", .required = true},
      resume_file);
  line.add_duration("--delay", "How long after the death to release; default 0s", options.delay);
  line.add_switch("--trust-volume", "Vouch for the file's volume, though it is shared", options.trust_volume);
  add_cluster_flags(line, cluster);
  etcd.add_to(line);
  add_timing_flags(line, timing);
  line.parse(witness_examples);

  const auto timings = tenure::resolve(timing.choice);
  options.request_limit = timings.renew_deadline;
  const bool knows_duration = timing.choice.lease_duration || !timing.choice.preset.empty();
  if (knows_duration && options.delay >= timings.lease_duration) {
    throw tenure::settings_error{"--delay must be shorter than the lease duration, or the lease would expire first"};
  }
  options.grace_period = timing.grace_period;
  return tenure::witness{resume_file, finder_for(etcd, cluster), options}.run(stop).exit_code();
}

}  // namespace cli
