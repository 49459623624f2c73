// A rollout that changes the number of shards, from the last release and back to it.

#include <csignal>

#include <algorithm>
#include <list>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "support/catch.hpp"
#include "support/fixture/control_plane.hpp"
#include "support/fixture/history.hpp"

namespace {

constexpr std::size_t key_count = 12;

class rollout {
 public:
  explicit rollout(std::string mode) : mode_{std::move(mode)} {
    for (std::size_t key = 0; key < key_count; ++key) {
      const auto object = R"({"metadata":{"name":"key-)" + std::to_string(key) + "\"}}";
      REQUIRE(plane_.request("POST", "/api/v1/namespaces/" + space_ + "/configmaps", object).ok());
    }
  }

  /// Replaces both replicas, one by one, and waits until the new ones serve every key.
  void roll_to(const std::string& program, int shards) {
    const auto first_new = all_.size();
    for (int pod = 0; pod < 2; ++pod) {
      const auto& added = all_.emplace_back(
          std::vector<std::string>{TENURE_BIN_DIR "/" + program, kubeconfig_, mode_, std::to_string(shards)});
      REQUIRE(added.wait_for_text(support::stream::err, "tenure"));
      std::this_thread::sleep_for(std::chrono::milliseconds{1500});  // Time in which to overlap.
      if (first_new > 0) CHECK(std::next(all_.begin(), static_cast<long>(all_.size()) - 3)->stop(SIGTERM) == 0);
    }
    const bool serves = support::eventually([&] { return calls(first_new).size() == key_count; });
    INFO(all_.back().err());
    REQUIRE(serves);
  }

  [[nodiscard]] std::set<std::string> overlaps() const {
    std::set<std::string> found;
    for (auto& [key, spans] : calls(0)) {
      std::ranges::sort(spans);
      const auto overlap = [](const auto& earlier, const auto& later) { return later.first < earlier.second; };
      if (std::ranges::adjacent_find(spans, overlap) != spans.end()) found.insert(key);
    }
    return found;
  }

 private:
  using spans_by_key = std::map<std::string, std::vector<std::pair<long long, long long>>>;

  [[nodiscard]] spans_by_key calls(std::size_t first_replica) const {
    spans_by_key found;
    for (auto each = std::next(all_.begin(), static_cast<long>(first_replica)); each != all_.end(); ++each) {
      const auto output = each->out();
      std::istringstream lines{output.substr(0, output.rfind('\n') + 1)};
      std::string key;
      for (std::pair<long long, long long> span; lines >> key >> span.first >> span.second;) found[key].push_back(span);
    }
    return found;
  }

  std::string mode_;
  support::control_plane& plane_ = support::control_plane::shared();
  std::string space_ = plane_.new_namespace();
  std::string kubeconfig_ = plane_.kubeconfig({.namespace_name = space_});
  std::list<support::process> all_;
};

}  // namespace

TEST_CASE("no key is worked on twice while a rollout changes the shards, and is rolled back") {
  const auto [mode, before, after] = GENERATE(table<std::string, int, int>(
      {{"controller", 4, 8}, {"manager", 0, 4}, {"controller", 4, 0}, {"run_shards", 8, 4}}));
  CAPTURE(mode, before, after);
  rollout app{mode};
  app.roll_to("released-sharded", before);
  app.roll_to("sharded", after);
  app.roll_to("released-sharded", before);
  CHECK(app.overlaps().empty());
}
