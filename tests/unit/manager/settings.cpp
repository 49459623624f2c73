// Settings from flags, the environment and JSON.

#include <array>
#include <cstdlib>
#include <filesystem>

#include <tenure/manager/settings.hpp>

#include "support/scratch.hpp"
#include "unit/manager/bench.hpp"

namespace bench {
namespace {

const char* const sample = TENURE_SOURCE_DIR "/tests/formats/operator-settings-v1.json";

tenure::operator_settings from_flags(std::vector<const char*> arguments, lines* others = nullptr) {
  arguments.insert(arguments.begin(), "operator");
  return tenure::read_settings(static_cast<int>(arguments.size()), arguments.data(), {}, others);
}

tenure::operator_settings from_variable(const char* entry) {
  return tenure::with_environment({}, std::array<const char*, 2>{entry, nullptr}.data());
}

}  // namespace

TEST_CASE("the settings file gives the settings, however an editor saved it") {
  const tenure::operator_settings expected{true,
                                           "shop-operator",
                                           "shop",
                                           "café-1",
                                           "tolerant",
                                           90s,
                                           1min,
                                           1500ms,
                                           true,
                                           tenure::unbounded,
                                           500ms,
                                           5min,
                                           "127.0.0.1:9440",
                                           "0",
                                           "/etc/shop//kubeconfig",
                                           "staging"};
  CHECK(from_flags({"--config", sample}) == expected);

  std::string windows = "\xEF\xBB\xBF// Ours.\r\n";
  for (const char c : support::read_file(sample)) windows += c == '\n' ? " /* why */ // and how\r\n" : std::string{c};
  CHECK(tenure::with_json({}, windows) == expected);

  const auto options = tenure::manager_options_from(expected);
  CHECK(options.lease == "shop-operator");
  CHECK(options.namespace_name == "shop");
  CHECK(options.identity == "café-1");
  CHECK(options.timings == tenure::timings{90s, 1min, 1500ms});
  CHECK(options.grace_period == tenure::unbounded);
  CHECK(options.shutdown_delay == 500ms);
  CHECK(options.ready_timeout == 5min);
  CHECK(options.rejoin);
}

TEST_CASE("flags are read as Go reads them") {
  const auto read = from_flags({"-leader-elect=false", "--leader-elect-rejoin", "--leader-elect-lease-duration", "30s",
                                "--leader-elect-identity=a=b"});
  CHECK(read ==
        tenure::operator_settings{.leader_elect = false, .identity = "a=b", .lease_duration = 30s, .rejoin = true});
  CHECK(tenure::manager_options_from(read).timings == tenure::timings{30s, 20s, 4s});
  CHECK_FALSE(tenure::manager_options_from(read).leader_election);

  lines others;
  CHECK(from_flags({"--mine", "1", "--context=x", "--", "--context=y"}, &others).context == "x");
  CHECK(others == lines{"--mine", "1", "--", "--context=y"});
  CHECK(from_flags({"-h"}).help);
  CHECK_THAT(tenure::settings_help(), contains("--grace-period VALUE  [TENURE_GRACE_PERIOD]"));
  CHECK_THAT(tenure::settings_help(), contains("(default 25s)"));
}

TEST_CASE("a mistyped setting is refused with the nearest, also among a program's own flags and variables") {
  lines others;
  CHECK_THROWS_WITH(from_flags({"--mine", "--leader-elect-lease-duraton=60s"}, &others),
                    contains("duraton\": there is no such setting; the nearest is --leader-elect-lease-duration"));
  CHECK_THROWS_WITH(from_flags({"-Leader_Elect_Rejoin"}, &others), contains("--leader-elect-rejoin"));
  CHECK(from_flags({"--read-timeout=1s", "leader-elects", "--", "--leader-elect-after"}, &others) ==
        tenure::operator_settings{});
  CHECK(others.size() == 4);

  const auto with = [](const char* entry) {
    const std::array<const char*, 2> environment{entry, nullptr};
    return tenure::with_environment({}, environment.data());
  };
  CHECK_THROWS_WITH(with("TENURE_GRACE_PEROID=1m"), contains("the nearest is TENURE_GRACE_PERIOD"));
  CHECK_THROWS_WITH(with("TENURE_KUBE_CONFIG=file"), contains("the nearest is TENURE_KUBECONFIG"));
  for (const char* other : {"TENURE_METRICS_SERVICE_HOST=a", "TENURE_PORT=a", "TENURE_TOKEN=1", "TENURE_CONFIG=a"}) {
    CHECK(with(other) == tenure::operator_settings{});
  }
}

TEST_CASE("the settings name a resume file, and a witness never gets a manager's options") {
  const support::scratch folder;
  const auto path = folder / "resume";
  auto read = from_flags({"--leader-elect-resume-file", path.c_str(), "--leader-elect-witness",
                          "--leader-elect-witness-delay=2s", "--leader-elect-trust-volume"});
  CHECK(read ==
        tenure::operator_settings{.resume_file = path, .trust_volume = true, .witness = true, .witness_delay = 2s});
  CHECK_THROWS_WITH(tenure::manager_options_from(read), contains("has no witness mode"));
  CHECK_FALSE(std::filesystem::exists(path));
  read.witness = false;
  CHECK(tenure::manager_options_from(read).resume == tenure::open_resume_file(path));
  CHECK_FALSE(tenure::manager_options_from({}).resume);
  CHECK_THROWS_WITH(tenure::manager_options_from({.trust_volume = true}), contains("trust-volume needs"));
  CHECK_THROWS_WITH(tenure::manager_options_from({.witness_delay = 2s}), contains("witness-delay needs"));

  // A program may have had these two flags of its own since before they were settings.
  lines others;
  CHECK(from_flags({"--resume-file=a", "--witness"}, &others) == tenure::operator_settings{});
  CHECK(others.size() == 2);
}

TEST_CASE("the child that reads settings from its environment", "[.environment]") {
  const auto read = from_flags({"--shutdown-delay=3s"});
  CHECK(read.resource_name == "shop-operator");
  CHECK(read.context == "production");
  CHECK(read.shutdown_delay == 3s);
}

TEST_CASE("flags outrank the environment, which outranks the file") {
  const lines environment{std::string{"TENURE_CONFIG="} + sample, "TENURE_CONTEXT=production",
                          "TENURE_SHUTDOWN_DELAY=2s", "TENURE_LEADER_ELECT_RESOURCE_NAME=", "TENURE_PORT=tcp://x"};
  const auto child = support::run({TENURE_BIN_DIR "/manager_test", "[environment]"}, {.environment = environment});
  CHECK_THAT(child.out, contains("All tests passed (3 assertions"));
}

TEST_CASE("a bad setting is an error that names it") {
  CHECK_THROWS_WITH(from_flags({"--leader-elec"}), contains("\"--leader-elec\" is unknown"));
  CHECK_THROWS_WITH(from_flags({"--leader-elect", "false"}), contains("write --leader-elect=false"));
  CHECK_THROWS_WITH(from_flags({"--leader-elect=no"}), "--leader-elect: \"no\" is neither true nor false");
  CHECK_THROWS_WITH(from_flags({"--context", "--leader-elect"}), "--context needs a value");
  CHECK_THROWS_WITH(from_flags({"--shutdown-delay=none"}), contains("--shutdown-delay: \"none\" is not a duration"));
  CHECK_THROWS_WITH(from_flags({"--config=/no/such"}), contains("\"/no/such\" cannot be read: No such file"));
  CHECK_THROWS_WITH(from_flags({"--config", TENURE_SOURCE_DIR}), contains("cannot be read: Is a directory"));
  CHECK_THROWS_WITH(from_flags({"--config=/dev/zero"}), contains("larger than 1 MiB"));
  CHECK_THROWS_WITH(from_variable("TENURE_GRACE_PERIOD=15"), contains("TENURE_GRACE_PERIOD: \"15\" is not a duration"));
  CHECK_THROWS_WITH(from_variable("TENURE_LEADER_ELECTION=1"),
                    contains("TENURE_LEADER_ELECTION: there is no such setting"));

  const auto refused = [](const std::string& text, const std::string& why) {
    CHECK_THROWS_WITH(tenure::with_json({}, text), contains(why));
  };
  refused(R"({"grace": "1s"})", "key \"grace\": there is no such setting");
  refused(R"({"grace": {"a": [1]}})", "key \"grace\": there is no such setting");
  refused(R"({"grace-period": "-1s"})", R"(key "grace-period": "-1s" is not a duration)");
  refused(R"({"grace-period": 15})", "key \"grace-period\": expected text in quotes, and found a JSON number");
  refused(R"({"context": ["a"]})", "found a JSON array");
  refused(R"({"context": "a", "context": "b"})", "the key \"context\" twice");
  refused(R"({"kubeconfig": "a\u0000b"})", "has a NUL");
  refused(R"({"version": 2, "new": 1})", "only version 1");
  refused("{\n\"context\": \"a\",\n}", "line 3");
  refused(std::string{"{}\0{", 4}, "save it as UTF-8");
  refused(std::string(100'000, '[') + std::string(100'000, ']'), "one JSON object");
}

}  // namespace bench
