// The listing of keys, and the command's verbs with `--etcd`, on a real etcd.

#include <csignal>

#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <string>

#include <tenure/elector.hpp>
#include <tenure/etcd/listing.hpp>
#include <tenure/resume.hpp>
#include <tenure/steps.hpp>

#include "cluster/etcd/administrator.hpp"
#include "cluster/listing/common.hpp"

namespace listing_test {

TEST_CASE("a prefix lists its locks and no others, past values that fill a reply") {
  const support::etcd_cluster servers{1, std::nullopt, {.flags = {"--max-request-bytes=8000000"}}};
  const auto keys = tenure::etcd::connect({.endpoints = {servers.url()}});
  const auto put = [&](const std::string& key, const std::string& value) {
    const json pair{{"key", tenure::detail::to_base64(key)}, {"value", tenure::detail::to_base64(value)}};
    REQUIRE(servers.post("/v3/kv/put", pair.dump()).ok());
  };
  for (const std::string key : {"/a", "/a/", "/a/1", "/a/5", "/a/\xFF", "/a0"}) {
    REQUIRE(tenure::steps::acquire(keys.key(key), "x"));
  }
  put("/a/2", "tenure-lock 1\nholder: ");
  put("/a/3", std::string(3'500'000, 'v'));
  put("/a/4", "");

  const auto list = [&](const std::string& prefix, std::size_t page_size) {
    return tenure::etcd::list_keys(keys,
                                   {.prefix = prefix, .page_size = page_size, .request_limit = support::patience});
  };
  for (const std::size_t page_size : {2U, 500U}) {
    const auto found = list("/a/", page_size);
    CHECK(summary(found) == words{"/a/ x", "/a/1 x", "/a/2 unreadable", "/a/5 x", "/a/\xFF x"});
    CHECK(found.others == words{"/a/3", "/a/4"});
  }
  CHECK(summary(list("/a/\xFF", 0)) == words{"/a/\xFF x"});
  CHECK(summary(list("/b", 0)).empty());
  CHECK(summary(list("", 4)).size() == 7);
}

TEST_CASE("each verb that takes a Lease takes a key, with TLS and a user") {
  const support::authority issuer;
  const support::etcd_cluster servers{
      1,
      issuer,
      {.flags = {"--bcrypt-cost=4"},
       .certificate =
           issuer.issue("/O=etcd", {"subjectAltName=IP:127.0.0.1", "extendedKeyUsage=serverAuth,clientAuth"})}};
  etcd_test::administrator{servers}.enable_users();
  const auto identity = issuer.issue("/O=app", {"extendedKeyUsage=clientAuth"});
  const support::reserved_port nobody;
  const words there{"--etcd",
                    "https://" + nobody.address() + ',' + servers.url(),
                    "--etcd-user=app",
                    "--etcd-ca-file",
                    issuer.file(),
                    "--etcd-certificate-file",
                    identity.certificate,
                    "--etcd-key-file",
                    identity.key};
  const support::process_options with_password{
      {std::string{"TENURE_ETCD_PASSWORD="} + etcd_test::administrator::password}};
  const auto perform = [&](const words& verb) { return support::run(words{path} + verb + there, with_password); };

  const support::process watcher{words{path, "watch", "/app/job"} + there, with_password};
  CHECK(perform({"acquire", "/app/job", "--holder=a", "--lease-duration=1h"}).err.empty());
  CHECK(watcher.wait_for_text(support::stream::out, R"(held by "a")"));
  CHECK(perform({"renew", "/app/job", "--holder=a"}).code == 0);
  CHECK(json::parse(perform({"list", "/app/", "-o", "json"}).out).at("leases") ==
        json::array({json::parse(perform({"status", "/app/job", "-o", "json"}).out)}));
  CHECK(perform({"list", "/"}).code == 69);

  const support::process standby{words{path, "run", "/app/job"} + there + words{"--", "sh", "-c", idle}, with_password};
  REQUIRE(standby.wait_for_text(support::stream::err, R"(waiting for "a")"));
  CHECK(perform({"release", "/app/job", "--holder=a"}).code == 0);
  CHECK(standby.wait_for_text(support::stream::out, "up"));

  const support::scratch folder;
  const auto wrong = perform({"status", "/app/job", "--etcd-password-file", folder.write("password", "WRONG\r\n")});
  CHECK(wrong.code == 69);
  CHECK_THAT(wrong.err, contains("password") && !contains("WRONG"));
}

TEST_CASE("a witness releases a dead leader's key") {
  const support::etcd_cluster servers;
  const support::scratch folder;
  const support::process leader{{TENURE_BIN_DIR "/listing_tests", "[leader]"},
                                {{"LEADER_ETCD=" + servers.url(), "LEADER_RESUME=" + folder / "resume"}}};
  REQUIRE(leader.wait_for_text(support::stream::err, "started_leading"));
  const support::process witness{{path, "witness", "--resume-file", folder / "resume", "--etcd", servers.url()}};
  REQUIRE(witness.wait_for_text(support::stream::err, "following"));
  REQUIRE(leader.stop(SIGKILL));
  REQUIRE(witness.wait_for_text(support::stream::err, "released"));
  CHECK(summary(tenure::etcd::list_keys(tenure::etcd::connect({.endpoints = {servers.url()}}))) ==
        words{"/job released"});
}

TEST_CASE("the child that leads on a key", "[.leader]") {
  const char* const url = std::getenv("LEADER_ETCD");
  const char* const resume = std::getenv("LEADER_RESUME");
  if (url == nullptr || resume == nullptr) return;
  tenure::elector leader{
      tenure::etcd::connect({.endpoints = {url}}).key("/job"),
      {.timings = tenure::scaled_timings(std::chrono::hours{1}), .resume = tenure::open_resume_file(resume)}};
  leader.start();
  static_cast<void>(leader.join());
}

TEST_CASE("flags that name two stores, or half of one, are refused") {
  const support::reserved_port nobody;
  const support::scratch folder;
  const auto url = "http://" + nobody.address();
  const auto refusal = [&](const words& arguments) {
    const auto ended =
        support::run(words{path} + arguments, {{"TENURE_ETCD_PASSWORD", "KUBECONFIG=" + folder / "none"}});
    CHECK(ended.code == 2);
    return ended.err;
  };
  CHECK_THAT(refusal({"status", "job", "--etcd", url, "--lock-file", folder / "lock"}), contains("not both"));
  CHECK_THAT(refusal({"status", "job", "--etcd-user=app"}), contains("need --etcd URL"));
  CHECK_THAT(refusal({"status", "job", "--etcd", ""}), contains("must not be empty"));
  CHECK_THAT(refusal({"status", "job", "--etcd", url + ','}), contains("must be one URL"));
  CHECK_THAT(refusal({"status", "--etcd", url}), contains("NAME of a key"));
  CHECK_THAT(refusal({"status", "job", "--etcd", url, "--etcd-user=app:SECRET"}),
             contains("TENURE_ETCD_PASSWORD") && !contains("SECRET"));
  CHECK_THAT(refusal({"list", "shop"}), contains("PREFIX needs --etcd"));
  CHECK_THAT(refusal({"list", "--etcd", url, "-l", "a=b"}), contains("only for Kubernetes"));
  CHECK_THAT(refusal({"list", "--etcd", url, "--lock-folder", folder.path()}), contains("not both"));
}

}  // namespace listing_test
