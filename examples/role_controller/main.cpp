// Gives a Node a role: cordons it, lets it settle, then labels and uncordons it. One controller at a time does so,
// and only while etcd's voters are as they should be.
//
//     role-controller --node worker-3 --role ingress --target 3 --settle 1m
//
// The step outlasts the Lease, so it is cut into slices, and each begins with a renewal and a look at the gate. The
// gate's state is kept in the same Lease, so the next controller inherits a cooldown. A controller that is
// stopped half way leaves the Node cordoned, and the next begins the step again.

#include <chrono>
#include <iostream>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>

#include <tenure/kubernetes.hpp>
#include <tenure/kubernetes/voters_gate.hpp>
#include <tenure/shutdown_signal.hpp>
#include <tenure/steps.hpp>

#include "common/election_flags.hpp"

namespace {

namespace k8s = tenure::kubernetes;
namespace steps = tenure::steps;
namespace exit_codes = tenure::exit_codes;

struct settings {
  common::election_flags election;
  std::string lease = "role-controller";
  std::string identity = tenure::default_identity();
  std::string node;
  std::string role;
  tenure::duration settle = std::chrono::minutes{1};
  k8s::voter_rules rules;
};

tenure::instant now() { return tenure::boot_clock::now(); }

class role_controller {
 public:
  role_controller(const k8s::cluster& cluster, settings given)
      : settings_{std::move(given)},
        timings_{tenure::resolve(settings_.election.choice)},
        lease_{cluster.lease(settings_.lease)},
        gate_{cluster, {.rules = settings_.rules, .state_lease = settings_.lease}},
        api_{cluster} {}

  int run(const std::stop_token& stop) {
    const auto taken = steps::acquire(lease_, settings_.identity,
                                      {.lease_duration = timings_.lease_duration,
                                       .wait = tenure::unbounded,
                                       .retry_period = timings_.retry_period,
                                       .stop = stop,
                                       .on_event = tenure::log_to_stderr{}});
    if (!taken) return exit_codes::ok;  // Only a stop ends an unbounded wait.
    say(taken.message);
    safe_until_ = taken.safe_until;

    while (!stop.stop_requested()) {
      if (!keep_lease()) return exit_codes::lost;
      if (gate_is_clear()) advance();
      if (stage_ == stage::done || stage_ == stage::refused) break;
      std::this_thread::sleep_for(timings_.retry_period);
    }
    // A write that was never answered may still land, so then the Lease is left to expire.
    if (!write_is_open_) say(steps::release(lease_, settings_.identity).message);
    return stage_ == stage::refused ? exit_codes::failed : exit_codes::ok;
  }

 private:
  enum class stage { to_cordon, settling, done, refused };

  /// A renewal that fails by a fault is tried again with the next slice, even once the Lease has run out.
  bool keep_lease() {
    const auto renewal = steps::renew(lease_, settings_.identity, {.request_limit = limit()});
    if (renewal) {
      safe_until_ = renewal.safe_until;
      return true;
    }
    say(renewal.message);
    return renewal.error || renewal.outcome == steps::outcome::conflict;
  }

  bool gate_is_clear() {
    const auto judged = gate_.check({.limit = limit()});
    if (!judged.is_clear()) say("blocked: " + judged.blocks.front().message);
    return judged.is_clear();
  }

  void advance() {
    if (stage_ == stage::to_cordon && change_node({{"spec", {{"unschedulable", true}}}})) {
      say("cordoned the node");
      stage_ = stage::settling;
      cordoned_at_ = now();
    } else if (stage_ == stage::settling && now() - cordoned_at_ >= settings_.settle) {
      nlohmann::json change{{"spec", {{"unschedulable", nullptr}}}};
      change["metadata"]["labels"]["node-role.kubernetes.io/" + settings_.role] = "true";
      if (!change_node(change)) return;
      say("gave the node its role");
      stage_ = stage::done;
    }
  }

  /// Sends nothing unless the Lease outlasts the request.
  bool change_node(const nlohmann::json& change) {
    if (now() + limit() >= safe_until_) return false;
    const auto reply = api_.patch({"v1", "nodes"}, settings_.node, change, k8s::patch_type::merge, {.limit = limit()});
    if (reply) return true;
    say(reply.error->message);
    write_is_open_ = write_is_open_ || reply.error->may_have_committed;
    if (reply.error->code == tenure::errc::rejected || reply.not_found()) stage_ = stage::refused;
    return false;
  }

  [[nodiscard]] tenure::duration limit() const { return timings_.renew_deadline / 2; }

  /// Prints news once, however many slices repeat it.
  void say(const std::string& news) {
    if (std::exchange(last_news_, news) != news) std::cout << news << '\n' << std::flush;
  }

  settings settings_;
  tenure::timings timings_;
  k8s::lease_lock lease_;
  k8s::voter_gate gate_;
  k8s::client api_;
  stage stage_ = stage::to_cordon;
  tenure::instant safe_until_;
  tenure::instant cordoned_at_;
  bool write_is_open_ = false;
  std::string last_news_;
};

}  // namespace

int main(int argc, char** argv) {
  settings given;
  CLI::App app{"Gives a Node a role, under a Lease and behind the etcd voter gate."};
  given.election.add_to(app);
  app.add_option("--node", given.node, "The Node to change")->required();
  app.add_option("--role", given.role, "It gets the label node-role.kubernetes.io/ROLE=true")->required();
  app.add_option("--target", given.rules.target, "How many voters there should be")->required();
  app.add_option("--lease", given.lease, "Default: role-controller");
  app.add_option("--identity", given.identity, "Default: <hostname>_<uuid>");
  common::add_duration(app, "--settle", given.settle, "How long the Node stays cordoned; default 1m");
  common::add_duration(app, "--cooldown", given.rules.cooldown, "How long a change of voters blocks; default 10m");
  common::add_duration(app, "--stale-after", given.rules.stale_after, "An older vote blocks; default 15m");
  try {
    app.parse(argc, argv);
    const auto& flags = given.election;
    const auto cluster = k8s::connect(
        {.kubeconfig = flags.kubeconfig, .context = flags.context, .namespace_name = flags.namespace_name});
    return role_controller{cluster, given}.run(tenure::shutdown_signal());
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? exit_codes::ok : exit_codes::usage;
  } catch (const tenure::settings_error& error) {
    std::cerr << "role-controller: " << error.what() << '\n';
    return exit_codes::usage;
  }
}
