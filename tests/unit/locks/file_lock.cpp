#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <csignal>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include <tenure/election/detail/layout_tag.hpp>
#include <tenure/election/detail/wish.hpp>
#include <tenure/election/heartbeat.hpp>
#include <tenure/election/note.hpp>
#include <tenure/lock/detail/await.hpp>
#include <tenure/lock/file_lock.hpp>
#include <tenure/testing/lock_laws.hpp>

#include "support/catch.hpp"
#include "support/fixture/process.hpp"
#include "support/scratch.hpp"

namespace {

namespace fs = std::filesystem;
using namespace tenure;
using namespace std::chrono_literals;
using detail::await_create;
using detail::await_read;
using detail::await_replace;
using detail::result_log;
using support::contains;
using support::patience;

static_assert(watchable_lock<file_lock>);

std::string sample() { return support::read_file(TENURE_SOURCE_DIR "/tests/formats/lock-file-v1.txt"); }

snapshot sample_state() {
  const std::string holder = "db-1 \"east\"";
  const wall_time acquired{1798176000s};
  return {{holder, 15s, acquired, acquired + 84s + 317us, 3, term_mark{mark_state::held, 81, 3, 15s, holder}},
          store_version{1798176000000042}};
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

/// A lock on a file that starts as the sample.
struct sample_file {
  snapshot present() { return std::get<snapshot>(await_read(subject, patience)); }
  write_result write(const record& value = {"next"}) {
    return await_replace(subject, present().version, value, patience);
  }
  [[nodiscard]] std::ptrdiff_t file_count() const {
    return std::ranges::count_if(fs::directory_iterator{folder.path()},
                                 [](const auto& it) { return !it.is_symlink(); });
  }

  /// Adds one to `transitions` for ever, and prints each count that was acknowledged.
  [[nodiscard]] support::process start_counter() const {
    support::process child{{fs::read_symlink("/proc/self/exe"), "[.counter]"}, {{"COUNTER_FILE=" + path}}};
    REQUIRE(child.wait_for_text(support::stream::out, "counted"));
    return child;
  }

  /// Leaves `child` frozen between staging a write and installing it.
  void freeze_mid_write(const support::process& child) {
    const auto has_staged = [&] {
      for (const auto& entry : fs::directory_iterator{folder.path()}) {
        const auto staged = detail::file_store{entry.path()}.read();
        if (std::holds_alternative<snapshot>(staged) && std::get<snapshot>(staged).version > present().version)
          return true;
      }
      return false;
    };
    REQUIRE(support::eventually([&] {
      child.freeze();
      if (has_staged()) return true;
      child.thaw();
      return false;
    }));
  }

  support::scratch folder;
  std::string path = folder.write("lock", sample());
  file_lock subject{path};
};

std::vector<int> counts_of(const support::process& counter) {
  std::vector<int> counts;
  std::istringstream words{counter.out()};
  for (std::string word; words >> word;) {
    if (word == "counted") words >> counts.emplace_back();
  }
  return counts;
}

std::size_t inotify_instances() {
  std::size_t count = 0;
  for (const auto& entry : fs::directory_iterator{"/proc/self/fd"}) {
    std::error_code closed;
    if (fs::read_symlink(entry, closed) == "anon_inode:inotify") ++count;
  }
  return count;
}

}  // namespace

TEST_CASE("the process that sample_file::start_counter runs", "[.counter]") {
  const char* path = std::getenv("COUNTER_FILE");
  REQUIRE(path != nullptr);
  const detail::file_store store{path};
  for (;;) {
    auto [value, version] = std::get<snapshot>(store.read());
    ++value.transitions;
    if (!std::holds_alternative<written>(store.replace(version, value))) continue;
    std::printf("counted %d\n", value.transitions);
    std::fflush(stdout);
  }
}

TEST_CASE_METHOD(sample_file, "a record that is kept for a layout of shards is read and written as in the sample") {
  const auto text = support::read_file(TENURE_SOURCE_DIR "/tests/formats/lock-file-v1-shards.txt");
  folder.write("lock", text);
  const auto seen = present().value;
  const auto plain = detail::without_layout(seen, detail::layout_tag_of(seen).value());
  CHECK(plain.mark->lease_duration == 15s);
  write(detail::with_layout(plain, "orders:16,stock:4", 33s));
  CHECK(support::read_file(path) == replaced(text, "000042", "000043"));
}

TEST_CASE_METHOD(sample_file, "a record that names a deputy is read and written as in the sample") {
  const auto text = support::read_file(TENURE_SOURCE_DIR "/tests/formats/lock-file-v1-heartbeat.txt");
  folder.write("lock", text);
  auto seen = present().value;
  CHECK(deputy_of(seen) == "db 2");
  seen.annotations.heartbeat = to_string(detail::heartbeat_notice{81, 3, "[fd00::3]:7946", "db 2"});
  write(seen);
  CHECK(support::read_file(path) == replaced(text, "000042", "000043"));
}

TEST_CASE("a lock file's note is read as in the sample, and only in the term that published it") {
  sample_file file;
  const auto text = support::read_file(TENURE_SOURCE_DIR "/tests/formats/lock-file-v1-annotated.txt");
  file.folder.write("lock", GENERATE(false, true) ? "\xEF\xBB\xBF" + replaced(text, "\n", "\r\n") : text);
  const auto seen = file.present().value;
  CHECK(note_of(seen) == "http://10.0.0.7:8080 \"east\"\n\xC3\xA9");
  REQUIRE(std::holds_alternative<written>(file.write(seen)));
  CHECK(support::read_file(file.path) == replaced(text, "000042", "000043"));

  auto released_replica = seen;
  released_replica.mark->nonce = 82;
  auto client_go = seen;
  ++client_go.transitions;
  auto cleared = seen;
  cleared.holder.clear();
  for (const auto& carried_along : {released_replica, client_go, cleared}) CHECK(note_of(carried_along).empty());
}

TEST_CASE("a damaged annotation in a lock file is kept, and stops no election") {
  sample_file file;
  file.folder.write("lock", sample() + "tenure-note: \"cut sh\n");
  CHECK(file.present() == sample_state());
  REQUIRE(std::holds_alternative<written>(file.write()));
  CHECK_THAT(support::read_file(file.path), support::contains("tenure-note: \"cut sh\n"));
}

TEST_CASE("the file lock keeps the laws") {
  const support::scratch folder;
  const auto path = folder / "a lock";
  const auto violations = testing::check_lock_laws(
      [&] { return file_lock{path}; },
      {.erase = [&] { fs::remove(path); },
       .add_extra = [&] { folder.write("a lock", support::read_file(path) + "colour: blue\n"); },
       .has_extra = [&] { return support::read_file(path).find("\ncolour: blue\n") != std::string::npos; },
       .limit = patience});
  CAPTURE(violations);
  CHECK(violations.empty());
}

TEST_CASE_METHOD(sample_file, "the sample lock file is read, and written back with only its version changed") {
  CHECK(present() == sample_state());
  CHECK(write(sample_state().value) == write_result{written{store_version{1798176000000043}}});
  CHECK(support::read_file(path) == replaced(sample(), "0042", "0043"));
  CHECK(file_count() == 1);
  CHECK(fs::read_symlink(folder / ".lock.tenure-term") ==
        support::read_file(TENURE_SOURCE_DIR "/tests/formats/lock-link-v1.txt"));
}

TEST_CASE_METHOD(sample_file, "a release for a dead holder is read as in the sample") {
  folder.write("lock", support::read_file(TENURE_SOURCE_DIR "/tests/formats/lock-file-v1-dead.txt"));
  auto seen = present().value;
  CHECK(detail::shows_dead_holder(seen));
  seen.mark->nonce = 82;
  CHECK_FALSE(detail::shows_dead_holder(seen));
}

TEST_CASE_METHOD(sample_file, "a lock file reads the same as an editor may save it") {
  const auto text = sample();
  for (const auto& saved : {replaced(text, "\n", "\r\n"), "\xEF\xBB\xBF" + text, replaced(text, "\n", " \t\n\n  "),
                            text.substr(0, text.size() - 1), "# A note.\n" + text, replaced(text, ": ", " :\t")}) {
    folder.write("lock", saved);
    CHECK(present() == sample_state());
  }
}

TEST_CASE_METHOD(sample_file, "a holder of any bytes is stored as it is") {
  record value;
  for (int byte = 0; byte < 256; ++byte) value.holder += static_cast<char>(byte);
  write(value);
  CHECK(present().value == value);
}

TEST_CASE_METHOD(sample_file, "a corrupt lock file gets an error that names the cause, and is not overwritten") {
  const auto text = sample();
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "it is empty"},
      {"root:x:0:0\n", "does not start with"},
      {std::string(300, '\0'), "does not start with"},
      {"\xFF\xFEt", "UTF-16"},
      {replaced(text, "lock 1", "lock 2"), "format 2"},
      {replaced(text, "version: 1798176000000042\n", ""), "no version"},
      {replaced(text, "0042", "00420000"), "line 4: version must be"},
      {replaced(text, "seconds: 15", "seconds: -1"), "line 5: lease-duration-seconds must be"},
      {replaced(text, "12-25T05:21", "13-25T05:21"), "line 7: renew-time must be"},
      {replaced(text, "holder: \"db", "holder: \"\\q"), "line 10: holder must be"},
      {text + "holder: \"b\"\n", "line 11 repeats holder"},
      {text + "<<<<<<<\n", "line 11 is not"},
      {text + std::string(2'000'000, '#'), "larger than 1 MiB"},
  };
  for (const auto& [content, cause] : cases) {
    folder.write("lock", content);
    const auto fault = std::get<failure>(await_read(subject, patience));
    CHECK(fault.code == errc::corrupt);
    CHECK_THAT(fault.message, contains(cause) && contains(path));
    CHECK(await_create(subject, {}, patience) == write_result{fault});
    CHECK(await_replace(subject, sample_state().version, {}, patience) == write_result{fault});
    CHECK((support::read_file(path) == content));
  }
  for (std::size_t size = 0; size < text.size() - 1; ++size) {
    CHECK(std::holds_alternative<failure>(detail::decode_record(text.substr(0, size), "cut short")));
  }
}

TEST_CASE_METHOD(sample_file, "a record that could not be read back is not written") {
  CHECK(std::get<failure>(write({std::string(1U << 20U, 'h')})).code == errc::rejected);
  CHECK(std::get<failure>(write({.lease_duration = -1s})).code == errc::rejected);
  CHECK(support::read_file(path) == sample());
}

TEST_CASE_METHOD(sample_file, "a path that cannot be a lock file is refused at construction") {
  ::mkfifo((folder / "pipe").c_str(), 0600);
  fs::create_symlink("loop", folder / "loop");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "no file name"},
      {folder / "missing/lock", "cannot open its directory \"" + folder / "missing/\": No such file"},
      {folder.path(), "not a regular file"},
      {folder / "pipe", "not a regular file"},
      {folder / "loop", "symbolic links"},
      {folder / std::string(231, 'n'), "over 230 bytes"},
      {path + '\0' + "x", "null character"},
  };
  for (const auto& bad : cases) {
    CHECK_THROWS_AS(file_lock{bad.first}, settings_error);
    CHECK_THROWS_WITH(file_lock{bad.first}, contains(bad.second));
  }
  file_lock longest{folder / std::string(230, 'n')};
  CHECK(std::holds_alternative<written>(await_create(longest, {}, patience)));
}

TEST_CASE_METHOD(sample_file, "a directory that goes away is a failure, not an absent record") {
  const result_log<read_result> seen;
  const auto handle = subject.watch(watch_sink{seen.receiver()});
  REQUIRE(seen.await(sample_state(), patience));
  const support::scratch elsewhere;
  fs::rename(folder.path(), elsewhere / "moved");
  CHECK_THAT(std::get<failure>(await_read(subject, patience)).message, contains("cannot open its directory"));
  REQUIRE(seen.await(failure{}, patience));
  CHECK_THAT(std::get<failure>(seen.results().back()).message, contains("moved or removed"));
}

TEST_CASE_METHOD(sample_file, "a symbolic link leads to the same lock, and stays a link") {
  const support::scratch links;
  fs::create_symlink(path, links / "far");
  fs::create_symlink("far", links / "near");
  fs::remove(path);
  file_lock linked{links / "near"};
  const result_log<read_result> seen;
  const auto handle = linked.watch(watch_sink{seen.receiver()});
  REQUIRE(seen.await(absent{}, patience));
  await_create(linked, {"first"}, patience);
  CHECK(present().value.holder == "first");
  write();
  CHECK(seen.await(present(), patience));
  CHECK(seen.results().back() == read_result{present()});
  CHECK((fs::is_symlink(links / "near") && fs::is_symlink(links / "far")));
}

TEST_CASE_METHOD(sample_file, "a write keeps the file's mode, owner and extended attributes") {
  const bool root = ::geteuid() == 0;
  ::chmod(path.c_str(), 0664);
  if (root) REQUIRE(::chown(path.c_str(), 12345, 23456) == 0);
  const bool has_attributes = ::setxattr(path.c_str(), "user.team", "blue", 4, 0) == 0;
  REQUIRE(std::holds_alternative<written>(write()));
  struct stat status{};
  ::stat(path.c_str(), &status);
  CHECK((status.st_mode & 0777U) == 0664);
  if (root) CHECK((status.st_uid == 12345 && status.st_gid == 23456));
  if (has_attributes) CHECK(::getxattr(path.c_str(), "user.team", nullptr, 0) == 4);
  if (root) return;
  ::chmod(path.c_str(), 0444);
  CHECK(std::get<failure>(write()).code == errc::forbidden);
}

TEST_CASE_METHOD(sample_file, "a write that finds no room fails and leaves the record") {
  rlimit before{};
  ::getrlimit(RLIMIT_FSIZE, &before);
  const rlimit tight{20, before.rlim_max};
  ::setrlimit(RLIMIT_FSIZE, &tight);
  const auto result = write();
  ::setrlimit(RLIMIT_FSIZE, &before);
  CHECK_THAT(std::get<failure>(result).message, contains("cannot write it"));
  CHECK_FALSE(std::get<failure>(result).may_have_committed);
  CHECK(support::read_file(path) == sample());
  CHECK(file_count() == 1);
}

TEST_CASE_METHOD(sample_file, "more watches than a user has inotify instances share one, which then goes") {
  const std::vector<result_log<read_result>> logs(300);
  std::vector<std::shared_ptr<void>> handles(logs.size());
  for (std::size_t i = 0; i < logs.size(); ++i) handles[i] = subject.watch(watch_sink{logs[i].receiver()});
  REQUIRE(logs.back().await(sample_state(), patience));
  handles.back().reset();  // The others in its directory go on.
  write();
  const auto latest = present();
  for (std::size_t i = 0; i + 1 < logs.size(); ++i) {
    REQUIRE(logs[i].await(latest, patience));
    REQUIRE(logs[i].results().back() == read_result{latest});
  }
  CHECK(support::eventually([] { return inotify_instances() == 1; }));
  handles.clear();
  CHECK(support::eventually([] { return inotify_instances() == 0; }));
}

TEST_CASE_METHOD(sample_file, "a process frozen in mid-write neither blocks a later write nor overwrites it") {
  const auto counter = start_counter();
  freeze_mid_write(counter);
  REQUIRE(std::holds_alternative<written>(write({"later"})));
  const auto later = present().version;
  counter.thaw();
  REQUIRE(support::eventually([&] { return present().version > later; }));
  CHECK(present().value.holder == "later");
}

TEST_CASE_METHOD(sample_file, "a process killed in mid-write leaves the last record, and the next write tidies up") {
  const auto counter = start_counter();
  freeze_mid_write(counter);
  counter.stop(SIGKILL);
  CHECK(present().value.transitions == counts_of(counter).back());
  CHECK(file_count() == 2);
  CHECK(std::holds_alternative<written>(write()));
  CHECK(file_count() == 1);
}

TEST_CASE_METHOD(sample_file, "racing processes that are frozen at any moment never both win one version") {
  std::vector<support::process> counters;
  while (counters.size() < 3) counters.push_back(start_counter());
  for (std::size_t round = 0; round < 15; ++round) {
    const auto& victim = counters[round % counters.size()];
    victim.freeze();
    const auto goal = present().value.transitions + 5;
    REQUIRE(support::eventually([&] { return present().value.transitions >= goal; }));
    victim.thaw();
  }
  std::multiset<int> counts;
  for (const auto& counter : counters) {
    CHECK(counter.stop(SIGKILL) == 128 + SIGKILL);
    for (const int count : counts_of(counter)) counts.insert(count);
  }
  CHECK(counts.size() >= 72);
  CHECK(std::set<int>(counts.begin(), counts.end()).size() == counts.size());
}
