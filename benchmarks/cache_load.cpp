// What the `cache` group measures from outside, and the reads that it times from inside.
//
//   cache-load KUBECONFIG owners                  a controller of ReplicaSets that owns Pods, until SIGTERM
//   cache-load KUBECONFIG keep VERSION PLURAL     a cache of one kind, until SIGTERM; `metadata` in place of `keep`
//   cache-load KUBECONFIG reads                   prints the seconds that reads take, as JSON
//   cache-load KUBECONFIG writes                  prints the seconds that 256 writes take, cold and warm

#include <chrono>
#include <cstddef>
#include <cstdio>
#include <exception>
#include <future>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <tenure/kubernetes.hpp>
#include <tenure/kubernetes/controller.hpp>
#include <tenure/kubernetes/fields.hpp>
#include <tenure/manager.hpp>

#include "timed.hpp"

namespace {

namespace k8s = tenure::kubernetes;
using bench::seconds_each;
using nlohmann::json;

const k8s::resource pods{"v1", "pods"};
const k8s::resource secrets{"v1", "secrets"};

// Eight fields of a Pod.
struct pod_metadata {
  std::string name{};
  std::string uid{};
  k8s::timestamp creation_timestamp{};
  std::optional<k8s::timestamp> deletion_timestamp{};
};
TENURE_FIELDS(pod_metadata, name, uid, creation_timestamp, deletion_timestamp);

struct pod_spec {
  std::string node_name{};
  int priority = 0;
};
TENURE_FIELDS(pod_spec, node_name, priority);

struct pod_status {
  std::string phase{};
  std::string pod_ip{};
};
TENURE_FIELDS(pod_status, phase, (pod_ip, k8s::json_name("podIP")));

struct pod {
  pod_metadata metadata{};
  pod_spec spec{};
  pod_status status{};
};
TENURE_FIELDS(pod, metadata, spec, status);

void say(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

int run_owners(const k8s::cluster& cluster) {
  const k8s::cache cache{cluster};
  tenure::manager manager{cluster, {.leader_election = false, .on_event = {}}};
  manager.add("cache", cache);
  manager.add("owners",
              k8s::controller{cache, k8s::resource{"apps/v1", "replicasets"}, {.owns = {pods}}, [](k8s::request&) {}});
  manager.add("say", [](const tenure::term& during) {
    say("ready");
    during.wait();
  });
  return manager.run(tenure::shutdown_signal()).exit_code();
}

int keep(const k8s::cluster& cluster, const k8s::resource& kind) {
  const k8s::cache cache{cluster};
  cache.watch(kind);
  cache.run_until(tenure::shutdown_signal(), tenure::ready_signal{[] { say("ready"); }});
  return 0;
}

json time_reads(const k8s::cache& cache) {
  json times;
  std::size_t found = 0;
  for (const auto& kind : {pods, secrets}) {
    // Each read is of another object, so that neither it nor the copy finds the processor's cache warm.
    const auto trees = cache.list({kind, "group in (g0,g1,g2)"});
    std::vector<k8s::object_key> keys;
    keys.reserve(trees.size());
    for (const auto& each : trees) keys.push_back(k8s::key_of(each));
    std::size_t next = 0;
    times[kind.plural]["copy"] = seconds_each([&] { found += json(trees[++next % trees.size()]).size(); });
    times[kind.plural]["get"] =
        seconds_each([&] { found += cache.get(kind, keys[++next % keys.size()]).value().size(); });
    if (kind.plural != pods.plural) continue;
    times["typed_get"] =
        seconds_each([&] { found += cache.get<pod>(kind, keys[++next % keys.size()]).value().metadata.name.size(); });
  }
  // No Pod is on that node, so these pick, and copy nothing out.
  times["by_label"] =
      seconds_each([&] { found += cache.list({pods, "app=shop,group=g1", "spec.nodeName=none"}).size(); });
  times["by_field"] = seconds_each([&] { found += cache.list({pods, "", "spec.nodeName=none"}).size(); });
  times["list"] = seconds_each([&] { found += cache.list({pods, "group=g1"}).size(); });
  times["typed_list"] = seconds_each([&] { found += cache.list<pod>({pods, "group=g1"}).size(); });
  times["found"] = found;
  return times;
}

int read(const k8s::cluster& cluster) {
  const k8s::cache cache{cluster};
  for (const auto& kind : {pods, secrets}) cache.watch(kind);
  std::promise<void> ready;
  const std::jthread running{
      [&](const std::stop_token& stop) { cache.run_until(stop, tenure::ready_signal{[&] { ready.set_value(); }}); }};
  ready.get_future().wait();
  say(time_reads(cache).dump());
  return 0;
}

int write(const k8s::cluster& cluster) {
  const k8s::client api{cluster};
  const auto burst = [&] {
    const auto began = std::chrono::steady_clock::now();
    std::vector<std::future<void>> workers(64);
    for (auto& each : workers) {
      each = std::async(std::launch::async, [&] {
        for (int i = 0; i < 4; ++i)
          k8s::must(api.create({"v1", "configmaps", "default"}, {{"metadata", {{"generateName", "burst-"}}}}));
      });
    }
    for (auto& each : workers) each.get();
    return std::chrono::duration<double>{std::chrono::steady_clock::now() - began}.count();
  };
  const double cold = burst();
  burst();
  say(json{{"cold", cold}, {"warm", burst()}}.dump());
  return 0;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const auto cluster = k8s::connect({.kubeconfig = words.at(0)});
  const auto& mode = words.at(1);
  if (mode == "owners") return run_owners(cluster);
  if (mode == "reads") return read(cluster);
  if (mode == "writes") return write(cluster);
  const k8s::resource kind{words.at(2), words.at(3)};
  return keep(cluster, mode == "metadata" ? k8s::metadata_of(kind) : kind);
} catch (const std::exception& error) {
  std::fprintf(stderr, "cache-load: %s\n", error.what());
  return 1;
}
