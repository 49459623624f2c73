// `tenure list`, and what `status` and `watch` share with it, on a real API server and on lock files.

#include <csignal>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <string>

#include <tenure/elector.hpp>
#include <tenure/lock/file_lock.hpp>

#include "cluster/listing/common.hpp"

namespace listing_test {
namespace {

constexpr const char* long_ago = "2001-01-01T00:00:00.000000Z";

struct elections : command_site {
  /// As client-go would leave it.
  void add(const std::string& name, const std::string& holder, const json& labels = json::object(),
           const std::string& in = {}) const {
    const json spec{{"holderIdentity", holder},
                    {"leaseDurationSeconds", 15},
                    {"acquireTime", long_ago},
                    {"renewTime", long_ago},
                    {"leaseTransitions", 7}};
    const json object{{"metadata", {{"name", name}, {"labels", labels}}}, {"spec", spec}};
    REQUIRE(server.request("POST", support::lease_path(in.empty() ? space : in), object.dump()).ok());
  }

  [[nodiscard]] words names(const words& flags) const {
    const auto got = support::run(words{path, "list", "--kubeconfig", kubeconfig, "-o", "json"} + flags);
    REQUIRE(got.code == 0);
    const auto body = json::parse(got.out);
    words found;
    for (const auto& each : body.at("leases")) found.push_back(each.at("lease"));
    return found;
  }
};

}  // namespace

TEST_CASE_METHOD(elections, "list gives each Lease as status does, in pages, by namespace and by label") {
  CHECK(ask({"list"}).body == json{{"leases", json::array()}});
  add("dead", "gone", {{"team", space}});
  add("free", "");
  REQUIRE(ask({"acquire", "job", "--holder=a", "--lease-duration=1h"}).code == 0);
  const auto elsewhere = server.new_namespace();
  add("far", "b", {{"team", space}}, elsewhere);

  const auto leases = ask({"list", "--page-size=2"}).body.at("leases");
  CHECK(leases ==
        json::array({ask({"status", "dead"}).body, ask({"status", "free"}).body, ask({"status", "job"}).body}));
  CHECK(leases.at(0).at("state") == "held");
  CHECK(leases.at(0).at("stale") == true);
  CHECK(leases.at(1).at("stale") == false);
  CHECK(leases.at(2).at("stale") == false);
  CHECK(leases.at(2).at("note").get<std::string>().empty());
  CHECK(ask({"status", "dead", "--holder=gone"}).body.at("stale") == true);
  CHECK_THAT(support::run(line({"status", "dead"})).out, contains("stale (judged by this host's wall clock"));

  CHECK(names({"-n", space, "-l", "team=" + space}) == words{space + "/dead"});
  auto everywhere = words{space + "/dead", elsewhere + "/far"};
  std::ranges::sort(everywhere);
  CHECK(names({"-A", "--selector", "team in (" + space + ")"}) == everywhere);
}

TEST_CASE_METHOD(elections, "the table is aligned, keeps names as text, and says that stale is advice") {
  add("a", "\x1b[2J\n");
  add("longer-name", "日本");
  add("wide", std::string(5000, 'w'));
  const auto shown = support::run(line({"list"}));
  const auto rows = lines_of(shown.out);
  REQUIRE(rows.size() == 4);
  const auto column = [&](const char* heading) { return rows[0].find(heading); };
  CHECK(rows[1].find("stale") == column("STATE"));
  CHECK(rows[1].find(R"(\x1b[2J\x0a)") == column("HOLDER"));
  CHECK(rows[1].rfind('7') == column("TRANSITIONS"));
  CHECK(rows[2].rfind('7') == column("TRANSITIONS") + 2);  // Two characters of three bytes and two columns each.
  CHECK(rows[0].size() < 128);
  const auto days = (std::chrono::system_clock::now().time_since_epoch() / std::chrono::hours{24}) - 11323;
  CHECK(std::abs(std::stol(rows[1].substr(column("AGE"))) - days) <= 1);
  CHECK_THAT(shown.err, contains("wall clock, so only advice"));
}

TEST_CASE_METHOD(elections, "a list that fails gives no Leases, and one whose snapshot expires starts again") {
  add("a", "x");
  add("b", "y");
  CHECK(ask({"list", "-l", "=("}).code == 69);
  auto proxy = go_through_proxy();
  const auto first_page = server.request("GET", support::lease_path(space) + "?limit=1").body;
  for (const int status : {410, 500}) {
    proxy.intercept({.method = "GET", .status = 200, .body = first_page});
    proxy.intercept({.method = "GET", .status = status, .body = "{}"});
    const auto got = ask({"list", "--page-size=1"});
    CHECK(got.code == (status == 410 ? 0 : 69));
    CHECK(got.body.value("leases", json{}).size() == (status == 410 ? 2U : 0U));
  }

  kubeconfig = server.kubeconfig({.token = server.service_account(space, "no-lister", {{.verbs = {"get"}}})});
  const auto refused = support::run(line({"list"}));
  CHECK(refused.code == 69);
  CHECK(refused.out.empty());
  CHECK_THAT(refused.err, contains(R"(grant "list")"));
}

TEST_CASE("watch tells when a holder becomes stale, though nothing is written") {
  const support::scratch folder;
  const words lock{"--lock-file", folder / "lock"};
  const support::process watcher{words{path, "watch", "--lease-duration=1h", "-o", "json"} + lock};
  REQUIRE(watcher.wait_for_text(support::stream::out, "absent"));
  REQUIRE(support::run(words{path, "acquire", "--holder=a", "--lease-duration=3s"} + lock).code == 0);
  CHECK(watcher.wait_for_text(support::stream::out, R"("stale":true)"));
}

TEST_CASE("status, watch and list follow a leader's note, as text") {
  const support::scratch folder;
  const words lock{"--lock-file", folder / "lock"};
  const support::process watcher{words{path, "watch"} + lock};
  tenure::elector leader{tenure::file_lock{folder / "lock"}, {.on_event = {}, .note = "10.0.0.1:80"}};
  leader.start();
  REQUIRE(watcher.wait_for_text(support::stream::out, R"(note "10.0.0.1:80")"));
  const std::string note = "two\nlines \x1b[2J";
  leader.set_note(note);
  REQUIRE(watcher.wait_for_text(support::stream::out, R"(note "two\x0alines \x1b[2J")"));

  const words list{path, "list", "--lock-folder", folder.path()};
  CHECK(json::parse(support::run(words{path, "status", "-o", "json"} + lock).out).at("note") == note);
  CHECK(json::parse(support::run(list + words{"-o", "json"}).out).at("leases").at(0).at("note") == note);
  CHECK(lines_of(support::run(list).out).at(1).ends_with(R"(  two\x0alines \x1b[2J)"));
}

TEST_CASE("with --log-format json, all that a verb says on stderr is JSON") {
  const support::scratch folder;
  const words flags{"--log-format=json", "--lock-file", folder / "lock"};
  const auto last_line = [](const words& arguments) {
    json last;
    for (const auto& line : lines_of(support::run(words{path} + arguments).err)) last = json::parse(line);
    return last;
  };
  CHECK(last_line(words{"renew", "--holder=a"} + flags).at("fields").at("outcome") == "absent");
  CHECK(last_line(words{"status"} + flags + words{"--retry-period=soon"}).at("fields").at("exit_code") == 2);
  CHECK(last_line(words{"run"} + flags + words{"--", "true"}).at("severity") == "info");
  CHECK(last_line({"list", "--log-format=json", "--lock-folder", folder / "missing"}).at("error") == "unavailable");
}

TEST_CASE("each verb's help has an example of that verb") {
  const auto overview = lines_of(support::run({path, "--help"}).out);
  auto row = std::ranges::find_if(overview, [](const std::string& line) {
    return line.starts_with("Subcommands") || line.starts_with("SUBCOMMANDS");
  });
  int verbs = 0;
  REQUIRE(row != overview.end());
  for (++row; row != overview.end() && !row->empty(); ++row) {
    if (row->at(2) == ' ') continue;
    const auto verb = row->substr(2, row->find(' ', 2) - 2);
    const auto help = support::run({path, verb, "--help"}).out;
    CAPTURE(verb);
    CHECK(help.find("tenure " + verb + ' ', help.find("Examples:")) != std::string::npos);
    CHECK((help.find("--lock-file") == std::string::npos || help.find("--etcd-user") != std::string::npos));
    ++verbs;
  }
  CHECK(verbs >= 10);
}

}  // namespace listing_test
