// A record that is deleted or replaced under its holder, and a candidate that starts only afterwards.

#include <filesystem>
#include <functional>
#include <string>

#include <tenure/etcd/detail/wire.hpp>

#include "cluster/steps/cluster.hpp"
#include "support/scratch.hpp"

namespace {

using namespace command;
using support::contains;

struct tampered_lock : command_site {
  support::scratch folder;
  words lock = words{"job"} + connection();
  std::function<void()> tamper = [this] { erase("job"); };

  [[nodiscard]] support::finished verb(const words& head, const words& tail = {}) const {
    return support::run(words{path} + head + lock + tail);
  }

  void replace_lease(const json& spec) const {
    const json object{{"metadata", {{"name", "job"}, {"resourceVersion", lease()["metadata"]["resourceVersion"]}}},
                      {"spec", spec}};
    REQUIRE(server.request("PUT", support::lease_path(space, "job"), object.dump()).ok());
  }

  void choose(const std::string& how) {
    if (how == "a replaced Lease") tamper = [this] { replace_lease(json::object()); };
    if (how == "a file") {
      lock = {"--lock-file", folder / "lock"};
      tamper = [this] { std::filesystem::remove(folder / "lock"); };
    }
    if (!how.ends_with("etcd")) return;
    static const support::etcd_cluster etcd;
    lock = {space, "--etcd", etcd.url()};
    tamper = [this, compacts = how != "etcd"] {
      const auto key = R"({"key":)" + tenure::detail::etcd::bytes_text(space) + '}';
      const auto now = etcd.post("/v3/kv/put", R"({"key":"AA==","value":"AA=="})").json()["header"]["revision"];
      if (compacts) REQUIRE(etcd.post("/v3/kv/compaction", json{{"revision", now}}.dump()).ok());
      REQUIRE(etcd.post("/v3/kv/deleterange", key).ok());
    };
  }
};

}  // namespace

TEST_CASE_METHOD(tampered_lock, "a new candidate waits for a holder whose record has gone, and for no other") {
  const std::string how = GENERATE("a deleted Lease", "a replaced Lease", "etcd", "compacted etcd", "a file");
  CAPTURE(how);
  choose(how);
  REQUIRE(verb({"acquire", "--holder=a", "--lease-duration=1h"}).code == 0);

  SECTION("held") {
    tamper();
    const bool is_step = GENERATE(true, false);
    const auto rival = is_step ? verb({"acquire", "--holder=b"})
                               : verb({"run", "--wait=0s", "--lease-duration=3s"}, {"--", "echo", "ran"});
    INFO(rival.err);
    CHECK(rival.code == 1);
    CHECK(rival.out.empty());
    const auto seen = json::parse(verb({"status", "-o", "json"}).out);
    CHECK(seen["state"] == "reserved");
    CHECK(seen["lease_duration_seconds"] == 3600);
  }
  SECTION("released") {
    REQUIRE(verb({"release", "--holder=a"}).code == 0);
    tamper();
    CHECK(verb({"run", "--wait=0s", "--lease-duration=1h"}, {"--", "echo", "ran"}).out == "ran\n");
  }
}

TEST_CASE_METHOD(tampered_lock, "a holder that a stranger's short Lease has replaced is waited out") {
  REQUIRE(verb({"acquire", "--holder=a", "--lease-duration=1h"}).code == 0);
  replace_lease({{"holderIdentity", "stranger"}, {"leaseDurationSeconds", 1}});
  const support::process rival{words{path, "run", "--lease-duration=2s"} + lock + words{"--", "echo", "ran"}};
  CHECK_FALSE(rival.wait(std::chrono::seconds{4}));
}

TEST_CASE_METHOD(tampered_lock,
                 "a Lease's first use needs no right to watch, and its first term counts no transition") {
  kubeconfig =
      server.kubeconfig({.token = server.service_account(space, "poller", {{.verbs = {"get", "create", "update"}}})});
  lock = words{"job"} + connection();
  CHECK(verb({"acquire", "--holder=a", "--lease-duration=1h"}).code == 0);
  CHECK(lease()["spec"]["leaseTransitions"] == 0);
}

TEST_CASE_METHOD(tampered_lock, "a candidate whose history cannot be read waits for its own duration") {
  auto proxy = go_through_proxy();
  lock = words{"job"} + connection();
  proxy.intercept({.target_part = "watch=1", .times = 1000});
  const auto began = std::chrono::steady_clock::now();
  const auto taken = verb({"acquire", "--holder=a", "--lease-duration=2s"});
  CHECK(taken.code == 0);
  CHECK_THAT(taken.err, contains("its history cannot be read"));
  CHECK(std::chrono::steady_clock::now() - began >= std::chrono::seconds{2});
}
