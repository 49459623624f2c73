// `tenure run` around real programs, on a real API server. The servers' command lines are those of the manual.

#include <unistd.h>
#include <csignal>

#include <algorithm>
#include <exception>
#include <filesystem>
#include <future>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "support/fixture/control_plane.hpp"
#include "support/fixture/port.hpp"
#include "support/fixture/proxy.hpp"
#include "unit/command/host.hpp"

using namespace command;
namespace fs = std::filesystem;

namespace {

enum class incident { stop, overrun, partition, freeze, kill };

/// Trials run on threads of their own, where Catch2's macros may not be used.
void expect(bool condition, const std::string& otherwise) {
  if (!condition) throw std::runtime_error{otherwise};
}

/// The shell sample in docs/command.md that begins with `opening`.
std::string manual_sample(const std::string& opening) {
  const auto page = support::read_file(TENURE_SOURCE_DIR "/docs/command.md");
  const auto from = page.find('\n' + opening);
  expect(from != std::string::npos, "the manual has no sample that begins with " + opening);
  return page.substr(from + 1, page.find("\n```", from) - from);
}

/// The folder of a program's installation, which has its companions too.
std::string home_of(const std::string& program) {
  return fs::canonical(support::require_program(program)).parent_path();
}

/// A line with the id and the start time of each descendant of the keeper.
std::string descendants_of(const std::string& id) {
  std::string lines;
  std::istringstream children{support::read_file("/proc/" + id + "/task/" + id + "/children")};
  for (std::string child; children >> child;) {
    const auto stat = support::read_file("/proc/" + child + "/stat");
    std::istringstream fields{stat.substr(stat.rfind(')') + 1)};
    std::string began;
    for (int field = 3; field <= 22; ++field) fields >> began;
    if (fields) lines.append(child).append(" ").append(began).append("\n").append(descendants_of(child));
  }
  return lines;
}

/// What two replicas share. The wrapped program is found behind a script that notes in the file `writes` when it
/// starts, and whether any process in the file `old` still exists then.
struct shared_host {
  support::scratch folder;
  support::reserved_port port;
  std::string search_path = folder / "bin" + ":" TENURE_BIN_DIR ":" + std::getenv("PATH");
  std::string writes = folder.write("writes", "");
  bool stubborn = false;  ///< The work must outlast the grace period.

  void install(const std::string& name, const std::string& real) const {
    const auto script = folder.write(
        name + ".sh", "#!/bin/sh\necho start $TENURE_TOKEN >>" + writes + "\n" + "while read -r id began; do\n" +
                          "  grep -s \" $began \" /proc/$id/stat | sed 's/^/survivor /'\n" + "done <" +
                          folder.write("old", "") + " >>" + writes + "\n" + "exec " + real + " \"$@\"\n");
    // A file that we wrote may be open in another trial's child, and then cannot be executed.
    expect(support::run({"install", "-D", script, folder / ("bin/" + name)}).code == 0, "cannot install " + name);
  }

  /// A shell line that writes for three minutes at most.
  [[nodiscard]] std::string writer() const {
    const std::string loop = "for i in $(seq 3600); do echo write $TENURE_TOKEN >>" + writes + "; sleep 0.05; done";
    return "sh " + folder.write("writer", (stubborn ? "trap '' TERM INT; " : "") + loop);
  }

  [[nodiscard]] bool has_written(const std::string& text) const {
    return support::read_file(writes).find(text) != std::string::npos;
  }

  [[nodiscard]] words variables() const {
    const auto number = std::to_string(port.number());
    return {"PATH=" + search_path,
            "PORT=" + number,
            "DATA=" + folder / "data",
            "PGDATA=" + folder / "data",
            "PGPORT=" + number,
            "PGHOST=127.0.0.1",
            "PGUSER=test",
            "PGDATABASE=postgres"};
  }

  /// What a shell line prints.
  std::string ask(const std::string& line) const {  // NOLINT(modernize-use-nodiscard)
    return support::run({"sh", "-c", line}, {.environment = variables()}).out;
  }

  void await_answer(const std::string& line, const std::string& answer) const {
    if (eventually([&] { return ask(line) == answer; })) return;
    throw std::runtime_error{line + " gives " + ask(line + " 2>&1")};
  }
};

// A subject has the shell line of a replica, puts the first leader to work, and checks that the second one works.

template <bool JobControl>
struct script_subject {
  explicit script_subject(shared_host& at) {
    const std::string step = at.writer();
    const auto script =
        JobControl ? "set -m; " + step + " & " + step + " & wait" : "timeout 180 " + step + "; echo done";
    at.install("job", "bash " + at.folder.write("script", script));
  }
  static std::string line() { return "tenure run job -- job"; }
  static void load(const shared_host& at) {
    expect(eventually([&] { return at.has_written("write"); }), "nothing was written");
  }
  static void verify(const shared_host& /*at*/) {}
};

struct redis_subject {
  explicit redis_subject(shared_host& at) {
    at.search_path += ':' + home_of("redis-server");
    fs::create_directory(at.folder / "data");
    at.install("redis-server",
               home_of("redis-server") + "/redis-server " + at.folder.write("conf", "bind 127.0.0.1\n"));
  }
  static std::string line() { return manual_sample("tenure run cache"); }

  /// A child that saves slowly is at work, and a stubborn server saves as slowly when it is told to stop.
  static void load(const shared_host& at) {
    const std::string client = "redis-cli -p $PORT ";
    at.await_answer(client + "set answer 42", "OK\n");
    at.ask(client + "config set rdb-key-save-delay 180000000 appendfsync always; " + client + "set answer 42");
    at.await_answer(client + "bgsave", "Background saving started\n");
    if (!at.stubborn) at.ask(client + "config set rdb-key-save-delay 0");
  }
  static void verify(const shared_host& at) { at.await_answer("redis-cli -p $PORT get answer", "42\n"); }
};

struct postgres_subject {
  explicit postgres_subject(shared_host& at) {
    const std::string as_user = ::geteuid() == 0 ? "setpriv --reuid=65534 --regid=65534 --clear-groups " : "";
    const auto home = home_of("postgres");
    at.search_path = at.folder / "bin" + ':' + home + ':' + at.search_path;
    for (const auto& shared : {at.folder.path().string(), at.writes}) fs::permissions(shared, fs::perms::all);
    at.install("postgres", as_user + home + "/postgres -h 127.0.0.1 -k '' -c fsync=off -c shared_buffers=1MB");
    const auto made = at.ask("cd /; " + as_user + home + "/initdb -U test -A trust --no-sync --no-locale 2>&1");
    expect(fs::exists(at.folder / "data/PG_VERSION"), made);
  }
  static std::string line() { return manual_sample("tenure run db"); }

  /// The client's transaction stays open in a statement that keeps writing, and would commit after it.
  void load(const shared_host& at) {
    at.await_answer("psql -Xc 'create table orders (id int); insert into orders values (1)' -q && echo made", "made\n");
    client.emplace(words{"env", "psql", "-X", "-c", "begin", "-c", "insert into orders values (2)", "-c",
                         "copy (select 1) to program '" + at.writer() + "'", "-c", "commit"},
                   support::process_options{.environment = at.variables()});
    expect(eventually([&] { return at.has_written("write"); }), "the client wrote nothing: " + client->err());
  }
  void verify(const shared_host& at) const {
    at.await_answer("psql -XAtc 'select id from orders'", "1\n");
    expect(client->wait().value_or(0) != 0, "the old client was not cut off");
  }

  std::optional<process> client;
};

process start_replica(const shared_host& at, const std::string& line, const words& settings) {
  const bool is_checked = line.find("--health-command") != std::string::npos;
  const auto patient = is_checked ? words{"TENURE_RUN_HEALTH_PERIOD=2s", "TENURE_RUN_HEALTH_TIMEOUT=1m"} : words{};
  return process{{"sh", "-c", "exec " + line}, {.environment = at.variables() + patient + settings, .directory = "/"}};
}

/// Gives the exit code that the leader should have.
std::optional<int> strike(incident what, const process& leader, support::proxy& link) {
  switch (what) {
    case incident::stop: leader.signal(SIGTERM); return std::nullopt;
    case incident::overrun: leader.signal(SIGTERM); return 70;
    case incident::partition: link.set(support::fault::black_hole); return 75;
    case incident::freeze: leader.freeze(); return 75;
    case incident::kill: leader.signal(SIGKILL); break;
  }
  return 128 + SIGKILL;
}

template <class Subject>
void trial(incident what) {
  const auto& server = support::control_plane::shared();
  const auto space = server.new_namespace();
  support::proxy link{server.port()};
  shared_host at;
  at.stubborn = what != incident::stop;
  Subject subject{at};

  // No test outlasts the long Lease, so there a successor proves a release.
  const bool expires = what == incident::partition || what == incident::freeze;
  const auto first =
      start_replica(at, Subject::line(),
                    {"TENURE_RUN_KUBECONFIG=" + server.kubeconfig({.port = link.port(), .namespace_name = space}),
                     std::string{"TENURE_RUN_LEASE_DURATION="} + (expires ? "10s" : "10m"),
                     std::string{"TENURE_RUN_GRACE_PERIOD="} + (what == incident::overrun ? "500ms" : "none")});
  expect(eventually([&] { return at.has_written("start"); }), "the command did not start:\n" + first.err());
  subject.load(at);
  const auto second = start_replica(at, Subject::line(),
                                    {"TENURE_RUN_KUBECONFIG=" + server.kubeconfig({.namespace_name = space}),
                                     "TENURE_RUN_LEASE_DURATION=10m", "TENURE_RUN_GRACE_PERIOD=2s"});
  expect(second.wait_for_text(stream::err, "waiting for").has_value(), second.err());
  const auto old = descendants_of(std::to_string(keeper_of(first)));
  expect(std::ranges::count(old, '\n') >= 2, "the command has no descendant: " + first.err());
  at.folder.write("old", old);

  const auto code = strike(what, first, link);
  const auto led = second.wait_for_text(stream::err, "leading with token ");
  expect(led.has_value(), "nobody took over:\n" + first.err() + second.err());
  const auto token = std::to_string(std::stoull(led->substr(led->find("token ") + 6)));
  expect(eventually([&] { return at.has_written("start " + token); }), second.err());
  subject.verify(at);
  first.thaw();
  const auto ended = first.wait();
  expect(code ? ended == code : ended == 0 || ended == 128 + SIGTERM,
         "the leader gave " + std::to_string(ended.value_or(-1)) + ":\n" + first.err());
  expect(eventually([&] { return !descendants_of(std::to_string(keeper_of(second))).empty(); }), second.err());
  second.stop(SIGTERM);

  const auto writes = support::read_file(at.writes);
  std::istringstream later{writes.substr(writes.find("start " + token))};
  for (std::string line; std::getline(later, line);) expect(line.ends_with(' ' + token), "in the new term: " + line);
}

/// All incidents side by side.
template <class Subject>
auto start_trials(const std::string& name) {
  static_cast<void>(support::control_plane::shared());
  std::vector<std::pair<std::string, std::future<void>>> trials;
  using enum incident;
  for (const auto& [what, label] :
       {std::pair{stop, "stop"}, {overrun, "overrun"}, {partition, "partition"}, {freeze, "freeze"}, {kill, "kill"}}) {
    trials.emplace_back(name + ", " + label, std::async(std::launch::async, trial<Subject>, what));
  }
  return trials;
}

void check_trials(auto trials) {
  for (auto& [name, outcome] : trials) {
    INFO(name);
    CHECK_NOTHROW(outcome.get());
  }
}

}  // namespace

TEST_CASE("no step of a script writes once the successor has started") {
  auto with_timeout = start_trials<script_subject<false>>("timeout");
  check_trials(start_trials<script_subject<true>>("job control"));
  check_trials(std::move(with_timeout));
}

TEST_CASE("no process of a database writes once the successor has started") {
  for (const char* program : {"redis-server", "postgres"}) static_cast<void>(support::require_program(program));
  auto redis = start_trials<redis_subject>("Redis");
  check_trials(start_trials<postgres_subject>("PostgreSQL"));
  check_trials(std::move(redis));
}

TEST_CASE("a Redis that daemonizes is wrapped, or else is named") {
  shared_host at;
  const redis_subject redis{at};
  const std::string server = " -- redis-server --port $PORT --dir $DATA --pidfile $DATA/pid --daemonize yes";
  const words lock{"TENURE_RUN_LOCK_FILE=" + at.folder / "lock"};
  const std::string ping = "redis-cli -p $PORT ping";

  const auto careless = start_replica(at, "tenure run --wait-for-daemons=false" + server, lock);
  CHECK(careless.wait() == 0);
  CHECK_THAT(careless.err(), contains(R"("redis-server")"));
  at.await_answer(ping, "PONG\n");
  at.ask("redis-cli -p $PORT shutdown nosave");

  const auto wrapped = start_replica(at, "tenure run" + server, lock);
  at.await_answer(ping, "PONG\n");
  CHECK(wrapped.running());
  CHECK(wrapped.stop(SIGTERM) == 0);
  CHECK(at.ask(ping).empty());
}
