// The process that cluster tests, benchmarks and the demo start and kill. It prints `EVENT LEASE TOKEN NANOS`.

#include <cstdint>
#include <cstdio>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <tenure/elector.hpp>
#include <tenure/kubernetes.hpp>
#include <tenure/kubernetes/fence.hpp>
#include <tenure/kubernetes/members.hpp>
#include <tenure/lock/file_lock.hpp>
#include <tenure/manager.hpp>
#include <tenure/resume.hpp>
#include <tenure/spread.hpp>

#include "common/election_flags.hpp"
#include "common/heartbeat_flags.hpp"
#include "work.hpp"
#include "writer.hpp"

namespace {

struct settings : common::election_flags {
  std::vector<std::string> names;
  std::string identity;
  std::string note;
  std::string lock_file;
  std::string resume_file;
  std::string spread_group;
  std::string config_map;
  tenure::resume_options resuming{};
  common::heartbeat_flags heartbeat;
  contender::work work{};
  std::uint32_t shards = 0;
  bool manager = false;
  bool rejoin = false;
  bool fence = false;

  void describe(CLI::App& app) {
    app.add_option("--name", names, "The Lease; may be repeated with --manager")->required()->allow_extra_args(false);
    app.add_option("--identity", identity, "Default: <hostname>_<uuid>");
    app.add_option("--note", note, "Publish this text with each term");
    common::add_duration(app, "--drain", work.drain, "The work goes on this long after it is told to finish");
    app.add_flag("--ticks", work.ticks, "Print a tick every 10 ms while the term is valid");
    app.add_flag("--throw-on-stop", work.throw_on_stop, "The work throws as it ends");
    app.add_option("--leading-mib", work.resident_mib, "The work fills this much memory, and then says \"resident\"");
    app.add_flag("--rejoin", rejoin, "After a loss, become a standby");
    app.add_option("--resume-file", resume_file, "Take over at once from a dead predecessor");
    app.add_flag("--trust-volume", resuming.trust_volume, "Vouch for the files' volume");
    app.add_flag("--leave-to-witness", resuming.leave_to_witness, "Note terms in the resume file, but resume none");
    auto* managed = app.add_flag("--manager", manager, "Run one controller for each name, each on its own Lease");
    auto* spread =
        app.add_option("--spread", spread_group, "Share the Leases evenly with this group; implies --manager");
    auto* sharded = app.add_option("--shards", shards, "Divide each name into this many shards; implies --manager");
    auto* write = app.add_option("--write", config_map, "While leading, count up in data.t<TOKEN> of this ConfigMap");
    auto* fenced = app.add_flag("--fence", fence, "Pass this account's fence before the work starts");
    app.add_option("--lock-file", lock_file, "Compete for this file in place of a Lease")
        ->excludes(managed, spread, sharded, write, fenced);
    for (const auto& each : heartbeat.flags()) common::add_flag(app, each);
    add_to(app);
  }

  [[nodiscard]] contender::work work_on(const std::string& name) const {
    auto named = work;
    named.name = name;
    return named;
  }

  [[nodiscard]] contender::work work_on(const std::string& name, const tenure::kubernetes::cluster& cluster) const {
    auto named = work_on(name);
    if (config_map.empty()) return named;
    named.beside = contender::writer{
        tenure::kubernetes::client{cluster}, {"v1", "configmaps", cluster.default_namespace()}, config_map};
    return named;
  }

  /// What the elector's and the manager's options have in common.
  template <class Options>
  [[nodiscard]] Options options() const {
    Options made;
    made.identity = identity.empty() ? tenure::default_identity() : identity;
    made.timings = tenure::resolve(choice);
    made.grace_period = grace_period;
    made.rejoin = rejoin;
    made.note = note;
    made.heartbeat = heartbeat.resolve();
    if (!resume_file.empty()) made.resume = tenure::open_resume_file(resume_file, resuming);
    return made;
  }

  [[nodiscard]] tenure::kubernetes::cluster connect() const {
    return tenure::kubernetes::connect(
        {.kubeconfig = kubeconfig, .context = context, .namespace_name = namespace_name});
  }
};

int compete(const settings& given, const std::stop_token& stop) {
  if (given.names.size() > 1) throw tenure::settings_error{"--name may be repeated only with --manager"};
  const auto& name = given.names.front();
  auto options = given.options<tenure::elector_options>();
  const auto run_on = [&](auto lock, const contender::work& work) {
    tenure::elector elector{std::move(lock), options};
    return elector.run(stop, work).exit_code();
  };
  if (!given.lock_file.empty())
    return run_on(tenure::file_lock{given.lock_file, {given.resuming.trust_volume}}, given.work_on(name));
  const auto cluster = given.connect();
  if (given.fence) options.before_work = tenure::kubernetes::fence{cluster};
  return run_on(cluster.lease(name), given.work_on(name, cluster));
}

int manage(const settings& given, const std::stop_token& stop) {
  auto options = given.options<tenure::manager_options>();
  const auto cluster = given.connect();
  if (given.fence) options.before_work = tenure::kubernetes::fence{cluster};
  std::optional<tenure::spread<tenure::kubernetes::members>> spread;
  if (!given.spread_group.empty()) {
    spread.emplace(tenure::kubernetes::members{cluster, given.spread_group},
                   tenure::spread_options{.identity = options.identity, .timings = options.timings});
    options.steering = spread->steering();
  }
  tenure::manager manager{cluster, options};
  for (const auto& name : given.names) {
    if (given.shards == 0) {
      manager.add(name, given.work_on(name, cluster), {.lease = {.name = name}});
      continue;
    }
    for (const auto& part : tenure::shards(name, given.shards)) {
      manager.add(part.lease, given.work_on(part.lease, cluster), {.shard = part});
    }
  }
  return manager.run(stop).exit_code();
}

}  // namespace

int main(int argc, char** argv) {
  const auto stop = tenure::shutdown_signal();
  CLI::App app{"Competes for a Lease, and prints when it leads"};
  settings given;
  given.describe(app);
  try {
    app.parse(argc, argv);
    return given.manager || given.shards > 0 || !given.spread_group.empty() ? manage(given, stop)
                                                                            : compete(given, stop);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? tenure::exit_codes::ok : tenure::exit_codes::usage;
  } catch (const tenure::settings_error& error) {
    std::fprintf(stderr, "contender: %s\n", error.what());
    return tenure::exit_codes::usage;
  }
}
