// sharded KUBECONFIG controller|manager|run_shards COUNT
// Built against the last release and against today's. It prints `KEY BEGAN ENDED` for each call of its work.

#include <chrono>
#include <cstdio>
#include <string>
#include <thread>

#include <tenure/kubernetes.hpp>
#include <tenure/kubernetes/controller.hpp>
#include <tenure/manager.hpp>
#include <tenure/spread.hpp>

namespace {

using namespace std::chrono_literals;
namespace k8s = tenure::kubernetes;

constexpr tenure::timings brisk{4s, 3s, 1s};

void work_on(const std::string& key) {
  const auto now = [] { return static_cast<long long>(std::chrono::steady_clock::now().time_since_epoch().count()); };
  const auto began = now();
  std::this_thread::sleep_for(20ms);
  std::printf("%s %lld %lld\n", key.c_str(), began, now());
  static_cast<void>(std::fflush(stdout));
}

int run_shards(const k8s::cluster& cluster, std::uint32_t count) {
  const auto work = [](const tenure::term& term, const tenure::shard& part) {
    while (term.sleep_for(1ms)) {
      for (int key = 0; key < 12; ++key) {
        if (part.owns("key-" + std::to_string(key))) work_on("key-" + std::to_string(key));
      }
    }
  };
  const auto lease = [&](const std::string& name) { return cluster.lease(name); };
  const tenure::shard_options options{.election = {.timings = brisk, .rejoin = true}};
  return tenure::run_shards(tenure::shutdown_signal(), tenure::shards("job", count), lease, work, options).exit_code();
}

}  // namespace

int main(int /*argc*/, char** argv) {  // NOLINT(bugprone-exception-escape)
  const auto stop = tenure::shutdown_signal();
  const auto cluster = k8s::connect({.kubeconfig = argv[1]});
  const std::string mode = argv[2];
  const auto count = static_cast<std::uint32_t>(std::stoul(argv[3]));
  if (mode == "run_shards") return run_shards(cluster, count);

  const k8s::cache cache{cluster};
  const k8s::resource maps{"v1", "configmaps", cluster.default_namespace()};
  const k8s::controller keys{
      cache, maps, {.workers = 12, .resync = 30ms, .shards = count}, [](k8s::request& r) { work_on(r.key.name); }};
  tenure::manager manager{cluster, {.lease = "job", .timings = brisk, .rejoin = true}};
  manager.add("cache", cache);
  if (mode == "manager") manager.add("other work", [](const tenure::term& term) { term.wait(); });
  manager.add("keys", keys);
  return manager.run(stop).exit_code();
}
