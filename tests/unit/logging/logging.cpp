// Events' severities and fields, and the JSON log.

#include <unistd.h>

#include <array>
#include <chrono>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include <nlohmann/json.hpp>

#include <tenure/elector.hpp>
#include <tenure/lock/memory_lock.hpp>
#include <tenure/log.hpp>
#include <tenure/manager/settings.hpp>

#include "support/catch.hpp"
#include "support/fixture/process.hpp"

namespace {

using namespace std::chrono_literals;
using nlohmann::json;
using tenure::event_kind;

json as_parsed(const tenure::event& happened) { return json::parse(tenure::format_json(happened, {})); }

/// Runs the hidden case with this tag, with JSON logs asked for in its environment.
support::finished run_child(const std::string& tag) {
  return support::run({TENURE_BIN_DIR "/logging_tests", tag}, {.environment = {"TENURE_LEADER_ELECT_LOG_FORMAT=json"}});
}

/// Throws if a line is not JSON.
std::vector<json> objects_in(const std::string& log) {
  std::vector<json> objects;
  std::istringstream lines{log};
  for (std::string line; std::getline(lines, line);) objects.push_back(json::parse(line));
  return objects;
}

void read_own_settings(std::vector<const char*> arguments = {}) {
  arguments.insert(arguments.begin(), "operator");
  std::vector<std::string> others;
  static_cast<void>(tenure::read_settings(static_cast<int>(arguments.size()), arguments.data(), {}, &others));
}

}  // namespace

TEST_CASE("an event's severity follows from its kind") {
  const auto of = [](event_kind kind) { return to_string(tenure::event{kind, "as version 0.1 built it"}.severity()); };
  for (const auto kind : {event_kind::error, event_kind::lost, event_kind::work_failed}) CHECK(of(kind) == "error");
  CHECK(of(event_kind::warning) == "warning");
  for (const auto kind : {event_kind::info, event_kind::finishing, event_kind::ended}) CHECK(of(kind) == "info");
}

TEST_CASE("a JSON line has the event's facts, and no others") {
  CHECK(tenure::format_json({.message = "hello"}, tenure::wall_time{1500ms}) ==
        R"({"time":"1970-01-01T00:00:01.500000Z","severity":"info","kind":"info","message":"hello"})");
  CHECK(as_parsed({.kind = event_kind::new_leader}).at("leader").get<std::string>().empty());

  const auto full = as_parsed({.kind = event_kind::error,
                               .lease = "shop/orders",
                               .identity = "a",
                               .token = *tenure::fencing_token::parse("123456789012345678901234567890"),
                               .error = tenure::failure{tenure::errc::forbidden},
                               .fields = {{"time", "mine"}, {"count", -3}, {"wait", 1500ms}, {"whole", 100s}}});
  CHECK(full.at("lease") == "shop/orders");
  CHECK(full.at("identity") == "a");
  CHECK(full.at("token") == "123456789012345678901234567890");
  CHECK(full.at("error") == "forbidden");
  CHECK(full.at("fields") == json{{"time", "mine"}, {"count", -3}, {"wait", 1.5}, {"whole", 100}});

  const auto spans = tenure::format_json({.fields = {{"a", 0s}, {"b", -1ns}, {"c", tenure::duration::min()}}}, {});
  CHECK_THAT(spans, support::contains(R"({"a":0,"b":-0.000000001,"c":-9223372036.854775808})"));
}

TEST_CASE("any text stays text in a JSON line") {
  using namespace std::string_literals;
  const auto awkward = "\"},\\ \n\r\0\x1B[2J\x7F \xC2\x9B \xE2\x80\xA8 \xE2\x80\xAE\xE2\x80\xAC café 🙂"s;
  const tenure::event happened{.message = awkward, .fields = {{awkward, awkward}}};
  CHECK(as_parsed(happened).at("message") == awkward);
  CHECK(as_parsed(happened).at("fields").at(awkward) == awkward);
  const auto line = tenure::format_json(happened, {});
  CHECK(tenure::printable(line) == line);
  CHECK(as_parsed({.message = "a\xFF\xE2\x80"}).at("message") == "a\uFFFD\uFFFD\uFFFD");
}

TEST_CASE("the child that leads once", "[.leads]") {
  read_own_settings({"--mine"});
  CHECK(tenure::elector{tenure::memory_lock{}, {.identity = "a"}}.run({}, [](const tenure::term&) {}).released);
}

TEST_CASE("one setting makes every line JSON") {
  const auto child = run_child("[leads]");
  REQUIRE(child.code == 0);
  const auto log = objects_in(child.err);
  REQUIRE(log.size() > 3);
  CHECK(log[0].at("kind") == "campaigning");
  CHECK(log[0].at("fields") == json{{"lease_duration", 15}, {"renew_deadline", 10}, {"retry_period", 2}});
  CHECK(log.back().at("identity") == "a");
  CHECK(log.back().at("fields") == json{{"exit_code", 0}});
}

TEST_CASE("the child whose work overruns", "[.overruns]") {
  read_own_settings();
  std::stop_source stop;
  const auto never_end = [&](const tenure::term&) {
    stop.request_stop();
    std::this_thread::sleep_for(support::patience);
  };
  static_cast<void>(
      tenure::elector{tenure::memory_lock{}, {.grace_period = 10ms, .on_event = {}}}.run(stop.get_token(), never_end));
}

TEST_CASE("the watchdog's last line is JSON too") {
  const auto child = run_child("[overruns]");
  CHECK(child.code == 70);
  const auto log = objects_in(child.err);
  REQUIRE(log.size() == 1);
  CHECK(log[0].at("severity") == "error");
  CHECK(log[0].at("fields").at("exit_code") == 70);
}

TEST_CASE("the child that drops a line", "[.drops]") {
  read_own_settings();
  const int real = ::dup(STDERR_FILENO);
  ::close(STDERR_FILENO);
  tenure::log_to_stderr{}({.message = "lost"});
  ::dup2(real, STDERR_FILENO);
  tenure::log_to_stderr{}({.message = "kept"});
}

TEST_CASE("the count of dropped lines is JSON too") {
  const auto log = objects_in(run_child("[drops]").err);
  REQUIRE(log.size() == 2);
  CHECK(log[0].at("message") == "1 lines were dropped, as stderr took none");
  CHECK(log[1].at("message") == "kept");
}

TEST_CASE("the log format is left alone unless a setting names it") {
  tenure::set_log_format(tenure::log_format::json);
  read_own_settings({"--log-format=a-flag-of-the-program"});
  CHECK(tenure::get_log_format() == tenure::log_format::json);
  read_own_settings({"--leader-elect-log-format=text"});
  CHECK(tenure::get_log_format() == tenure::log_format::text);
  CHECK_THROWS_WITH(read_own_settings({"--leader-elect-log-format=xml"}),
                    R"(--leader-elect-log-format: "xml" is neither text nor json)");
}
