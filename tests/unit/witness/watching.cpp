// The witness and the leader's journal, on real files and fake locks. The tests play the other side of the file.

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <future>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <tenure/log.hpp>
#include <tenure/resume.hpp>
#include <tenure/resume/detail/format.hpp>
#include <tenure/resume/detail/locked_file.hpp>
#include <tenure/resume/detail/resume_journal.hpp>
#include <tenure/testing/fake_locks.hpp>
#include <tenure/witness.hpp>

#include "support/catch.hpp"
#include "support/fixture/process.hpp"
#include "support/scratch.hpp"
#include "unit/witness/played_leader.hpp"

// The linker routes these calls here, so that a test can have a disk that is slow, or that has no locks.
namespace disk {

std::atomic<bool> is_stuck{false};
std::atomic<bool> is_full{false};
std::atomic<bool> has_no_locks{false};
std::atomic<int> syncs{0};
std::atomic<int> writes{0};
std::atomic<int> refused_locks{0};

int real_fsync(int) asm("__real_fsync");
int sync_file(int) asm("__wrap_fsync");
ssize_t real_pwrite(int, const void*, std::size_t, off_t) asm("__real_pwrite");
ssize_t write_file(int, const void*, std::size_t, off_t) asm("__wrap_pwrite");
int real_flock(int, int) asm("__real_flock");
int lock_file(int, int) asm("__wrap_flock");

int sync_file(int file) {
  ++syncs;
  is_stuck.wait(true);
  return real_fsync(file);
}

ssize_t write_file(int file, const void* bytes, std::size_t count, off_t at) {
  ++writes;
  is_stuck.wait(true);
  if (!is_full) return real_pwrite(file, bytes, count, at);
  errno = ENOSPC;
  return -1;
}

int lock_file(int file, int operation) {
  if (!has_no_locks) return real_flock(file, operation);
  ++refused_locks;
  errno = ENOLCK;
  return -1;
}

void unstick() {
  is_stuck = false;
  is_stuck.notify_all();
}

}  // namespace disk

namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;
using played::noted_time;
using played::played_leader;
using support::eventually;
using tenure::detail::locked_file;
using tenure::testing::requests;

/// A resume file, some locks, and a witness on a thread.
struct scene {
  support::scratch folder;
  std::string path = folder / "resume";
  tenure::testing::fake_locks locks;
  tenure::testing::fake_lock lock = locks.lease("x");
  std::optional<played_leader> leader;

  tenure::witness_options options{.on_event = [this](const tenure::event& news) {
    const std::lock_guard guard{mutex};
    log += to_string(news) + '\n';
  }};
  tenure::lock_finder find = [this](const std::string& name) { return locks.lease(name.substr(name.find('/') + 1)); };

  std::mutex mutex;  // Guards the log.
  std::string log;
  std::stop_source stop;
  std::future<tenure::witness_outcome> running;

  scene() = default;
  scene(const scene&) = delete;
  scene& operator=(const scene&) = delete;
  ~scene() {
    stop.request_stop();
    leader.reset();
  }

  void start_witness() {
    running = std::async(std::launch::async, [this, one = tenure::witness{path, find, options}]() mutable {
      return one.run(stop.get_token());
    });
  }

  /// A stop looks at the file once more and finishes what is due, so afterwards nothing more would have come.
  tenure::witness_outcome stop_witness() {
    stop.request_stop();
    return running.get();
  }

  bool hears(const std::string& part) {
    return eventually([&] {
      const std::lock_guard guard{mutex};
      return log.find(part) != std::string::npos;
    });
  }

  void follow_living_leader() {
    leader.emplace(path).lead(lock, 1);
    start_witness();
    REQUIRE(eventually([&] { return lock.count(requests::reads) > 0; }));
  }

  [[nodiscard]] bool is_released() const {
    return eventually([&] { return lock.holder().empty(); });
  }

  void check_nothing_written() {
    CHECK(stop_witness().released == 0);
    CHECK(lock.count(requests::writes) == 0);
  }

  [[nodiscard]] tenure::detail::resume_notes notes() const {
    return tenure::detail::parse_resume_notes(support::read_file(path)).value_or(tenure::detail::resume_notes{});
  }
};

TEST_CASE_METHOD(scene, "a witness leaves a living leader alone, and never writes the file") {
  options.grace_period = 100ms;  // A leader outlives the witness.
  follow_living_leader();
  const auto text = support::read_file(path);
  check_nothing_written();
  CHECK(support::read_file(path) == text);
}

TEST_CASE_METHOD(scene, "a witness serves one leader after another, from before the file exists") {
  SECTION("in a directory") {}
  SECTION("whose directories do not exist yet") { path = folder / "a/b/resume"; }
  SECTION("behind a link that dangles") {
    fs::create_directory(folder / "elsewhere");
    fs::create_symlink("elsewhere/resume", path);
  }
  start_witness();
  REQUIRE(hears("does not exist"));
  CHECK_FALSE(fs::exists(path));
  fs::create_directories(fs::path{path}.parent_path());
  for (std::uint64_t nonce = 1; nonce <= 20; ++nonce) {
    played_leader{path}.lead(lock, nonce);  // It dies at once, perhaps between two looks.
    REQUIRE(is_released());
  }
  CHECK(stop_witness().released == 20);
}

TEST_CASE_METHOD(scene, "a witness that starts after the death, and is stopped at once, releases first") {
  played_leader{path}.lead(lock, 1);
  stop.request_stop();
  CHECK(tenure::witness{path, lock, options}.run(stop.get_token()).released == 1);
  CHECK(lock.holder().empty());
}

TEST_CASE_METHOD(scene, "a witness for one lock leaves the others alone, and says so") {
  leader.emplace(path).lead(lock, 1);
  leader->lead(locks.lease("y"), 2);
  leader.reset();
  stop.request_stop();
  CHECK(tenure::witness{path, lock, options}.run(stop.get_token()).released == 1);
  CHECK(locks.lease("y").holder() == "a");
  CHECK_THAT(log, support::contains("default/y warning: this lease cannot be released: this witness serves only"));
}

TEST_CASE_METHOD(scene, "a lock is found by its name, whatever that holds") {
  lock = locks.lease(GENERATE("two\nlines \xFF", "dev\\x2dsda"));
  follow_living_leader();
  leader.reset();
  CHECK(is_released());
}

TEST_CASE_METHOD(scene, "a hundred releases go out side by side") {
  leader.emplace(path);
  for (unsigned i = 0; i < 100; ++i) {
    leader->lead(locks.lease(std::to_string(i)), i);
    locks.lease(std::to_string(i)).delay_reply();
  }
  start_witness();
  leader.reset();
  for (unsigned i = 0; i < 100; ++i)
    REQUIRE(eventually([&] { return locks.lease(std::to_string(i)).holder().empty(); }));
  for (unsigned i = 0; i < 100; ++i) locks.lease(std::to_string(i)).heal();
  CHECK(stop_witness().released == 100);
}

TEST_CASE_METHOD(scene, "a copied, damaged or foreign file proves nothing") {
  leader.emplace(path).lead(lock, 1);
  std::string why;
  SECTION("a copy") {
    fs::copy(path, folder / "copy");
    path = folder / "copy";
    why = "it is a copy";
  }
  SECTION("cut short") {
    fs::resize_file(path, fs::file_size(path) - 3);
    leader.reset();
    why = "it is damaged";
  }
  SECTION("a later format") {
    leader->file.write("tenure-resume 2\n" + support::read_file(path).substr(16));
    leader.reset();
    why = "it holds something else";
  }
  start_witness();
  CHECK(hears("nothing is released: " + why));
  check_nothing_written();
}

TEST_CASE_METHOD(scene, "a file that is damaged under a witness proves nothing, whatever it said before") {
  follow_living_leader();
  fs::resize_file(path, fs::file_size(path) - 3);
  leader.reset();
  CHECK(hears("it is damaged"));
  check_nothing_written();
}

TEST_CASE_METHOD(scene, "a stale file releases nothing") {
  played_leader{path}.lead(lock, 1);
  played_leader{folder / "another"}.lead(lock, 2);
  start_witness();
  CHECK(hears("nothing to release: the lease has moved on"));
  check_nothing_written();
}

TEST_CASE_METHOD(scene, "a leader whose file was deleted or replaced is still witnessed, and so is the next") {
  follow_living_leader();
  SECTION("deleted") { fs::remove(path); }
  SECTION("replaced by a copy") {
    fs::copy(path, folder / "copy");
    fs::rename(folder / "copy", path);
    REQUIRE(hears("it is a copy"));
  }
  const auto other = locks.lease("y");
  played_leader{path}.lead(other, 2);
  REQUIRE(eventually([&] { return other.holder().empty(); }));
  CHECK(lock.count(requests::writes) == 0);
  leader.reset();
  CHECK(is_released());
}

TEST_CASE_METHOD(scene, "a release that is retried does not hold the file, or touch the next leader's term") {
  options.grace_period = 100ms;  // A leader outlives the witness.
  follow_living_leader();
  lock.block(requests::writes);
  leader.reset();
  REQUIRE(eventually([&] { return lock.count(requests::writes) > 0; }));
  leader.emplace(path).lead(lock, 2);
  lock.heal();
  CHECK(hears("the lease has moved on"));
  CHECK(stop_witness().released == 0);
  CHECK(lock.holder() == "a");
}

TEST_CASE_METHOD(scene, "a witness that is stopped waits until a living leader's term ends") {
  options.grace_period = tenure::unbounded;
  follow_living_leader();
  stop.request_stop();
  CHECK(running.wait_for(200ms) == std::future_status::timeout);
  const bool dies = GENERATE(true, false);
  dies ? leader.reset() : lock.overwrite(played::record_of(2));
  CHECK(running.get().released == (dies ? 1U : 0U));
}

TEST_CASE_METHOD(scene,
                 "a write in flight is waited out, by a witness and by a successor, and an answered one is not") {
  const auto open = [this] {
    return std::make_shared<tenure::detail::resume_journal>(path, locked_file{path, locked_file::role::leader, true});
  };
  auto journal = open();
  lock.overwrite(played::record_of(1));
  journal->note(lock.name(), {1, noted_time});
  journal->write_sent(std::chrono::steady_clock::now() + 1min);
  const bool is_answered = GENERATE(true, false);
  if (is_answered) journal->write_ended({});
  journal->note(std::string(5000, 'x'), {2, noted_time});  // The last line has to move.
  journal.reset();
  CHECK(open()->predecessor(lock.name()).has_value() == is_answered);
  start_witness();
  CHECK(stop_witness().released == (is_answered ? 1U : 0U));
  CHECK(support::contains("a write of its own may still land").match(log) == !is_answered);
}

TEST_CASE_METHOD(scene, "a term that finds the disk full is noted when there is room") {
  const auto journal = tenure::open_resume_file(path);
  disk::is_full = true;
  CHECK_THROWS_WITH(journal->note("x", {1, noted_time}), support::contains("No space"));
  disk::is_full = false;
  CHECK(eventually([&] { return notes().terms.contains("x"); }));
}

TEST_CASE("the stored sample of a resume file with a write in flight opens") {
  using tenure::detail::write_horizon;
  const auto text = support::read_file(TENURE_SOURCE_DIR "/tests/formats/resume-v1-writes.txt");
  CHECK(tenure::detail::parse_resume_notes(text).value().terms.size() == 1);
  CHECK(write_horizon::left_in(text, write_horizon::clock::time_point{120s}) == 3457ms);
  CHECK(write_horizon::left_in(text, write_horizon::clock::time_point{124s}) == 0s);
}

TEST_CASE_METHOD(scene, "a delay is kept, also through a stop") {
  options.delay = 200ms;
  follow_living_leader();
  const auto died = std::chrono::steady_clock::now();
  leader.reset();
  CHECK(stop_witness().released == 1);
  CHECK(std::chrono::steady_clock::now() - died >= 200ms);
}

TEST_CASE_METHOD(scene, "a stop neither waits for a long delay nor cuts it short") {
  options.delay = 1h;
  follow_living_leader();
  leader.reset();
  check_nothing_written();
  CHECK_THAT(log, support::contains("the delay is longer than the grace period"));
}

TEST_CASE_METHOD(scene, "a stop waits for a release through an outage, and reports one that it could not finish") {
  const bool outage_ends = GENERATE(true, false);
  options.grace_period = outage_ends ? tenure::unbounded : 50ms;
  follow_living_leader();
  lock.fail();
  leader.reset();
  stop.request_stop();
  REQUIRE(hears("told to fail"));
  if (outage_ends) lock.heal();
  CHECK(stop_witness().exit_code() == (outage_ends ? 0 : 69));
  CHECK(lock.holder().empty() == outage_ends);
}

TEST_CASE_METHOD(scene, "a missing right is reported while the leader lives") {
  find = [this](const std::string& /*name*/) {
    return tenure::witnessed_lock{lock, [](const std::stop_token& /*stop*/) {
                                    return std::optional{tenure::failure{tenure::errc::forbidden, "grant it"}};
                                  }};
  };
  follow_living_leader();
  CHECK(hears("a release would be refused: grant it"));
}

TEST_CASE_METHOD(scene, "an observer that is stuck delays no release") {
  std::promise<void> go_on;
  options.on_event = [gate = go_on.get_future().share()](const tenure::event& /*news*/) { gate.wait(); };
  follow_living_leader();
  leader.reset();
  CHECK(is_released());
  go_on.set_value();
}

TEST_CASE_METHOD(scene, "a witness refuses bad settings") {
  using support::contains;
  CHECK_THROWS_WITH(tenure::witness("", lock), contains("no file name"));
  CHECK_THROWS_WITH(tenure::witness(folder.path(), lock), contains("not a regular file"));
  CHECK_THROWS_WITH(tenure::witness("/dev/null/resume", lock), contains("Not a directory"));
  CHECK_THROWS_WITH(tenure::witness(path, lock, {.delay = -1s}), contains("delay"));
  CHECK_THROWS_WITH(tenure::witness(path, lock, {.grace_period = 0s}), contains("grace period"));
  CHECK_THROWS_AS(tenure::witness(path, tenure::lock_finder{}), tenure::settings_error);
}

TEST_CASE_METHOD(scene, "a leader that reached the file first tells the witness which terms are dead") {
  options.grace_period = 100ms;  // A leader outlives the witness.
  played_leader{path}.lead(lock, 1);
  const auto journal = tenure::open_resume_file(path, {.leave_to_witness = true});
  CHECK_FALSE(journal->predecessor(lock.name()));
  const auto other = locks.lease("y");
  played_leader{folder / "another"}.lead(other, 2);
  journal->note(other.name(), {2, noted_time});
  start_witness();
  CHECK(stop_witness().released == 1);
  CHECK(lock.holder().empty());
  CHECK(other.holder() == "a");

  journal->note(lock.name(), {3, noted_time});
  CHECK(notes().dead.empty());
}

TEST_CASE_METHOD(scene, "a leader resumes, and keeps its file, although a witness is frozen with the lock") {
  played_leader{path}.lead(lock, 1);
  tenure::detail::descriptor frozen{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  REQUIRE(::flock(frozen.get(), LOCK_SH) == 0);
  const auto journal = tenure::open_resume_file(path);
  CHECK(journal->predecessor(lock.name()) == tenure::term_id{1, noted_time});
  CHECK_THROWS_WITH(journal->note(lock.name(), {2, noted_time}), support::contains("as soon as that is free"));
  CHECK(notes().terms[lock.name()].nonce == 1);
  frozen = {};
  CHECK(eventually([&] { return notes().terms[lock.name()].nonce == 2; }));
  CHECK_FALSE(locked_file(path, locked_file::role::witness, true).is_unowned());
}

TEST_CASE_METHOD(scene, "a second process that gets the file first passes the dead leader's terms on to the witness") {
  options.grace_period = 100ms;  // A leader outlives the witness.
  leader.emplace(path).lead(lock, 1);
  const auto journal = tenure::open_resume_file(path);
  const auto other = locks.lease("y");
  played_leader{folder / "another"}.lead(other, 2);
  CHECK_THROWS(journal->note(other.name(), {2, noted_time}));
  leader.reset();
  REQUIRE(eventually([&] { return notes().terms.contains(other.name()); }));
  start_witness();
  CHECK(stop_witness().released == 1);
  CHECK(lock.holder().empty());
  CHECK(other.holder() == "a");
}

TEST_CASE_METHOD(scene, "terms that begin together on a slow disk share their writes and their syncs") {
  constexpr int terms = 20;
  const auto journal = tenure::open_resume_file(path);
  const bool syncs = GENERATE(true, false);
  auto& calls = syncs ? disk::syncs : disk::writes;
  calls = 0;
  disk::is_stuck = true;
  std::atomic<int> begun{0};
  {
    std::vector<std::jthread> callers;
    callers.reserve(terms);
    for (int index = 0; index < terms; ++index) {
      callers.emplace_back([&, index] {
        ++begun;
        syncs ? journal->sync() : journal->note(std::to_string(index), {1, noted_time});
      });
    }
    CHECK(eventually([&] { return begun == terms && calls > 0; }));
    CHECK_FALSE(eventually([&] { return calls > 1; }, 300ms));
    disk::unstick();
  }
  CHECK(calls < terms);
  CHECK(calls > 1);  // Those that came later were not dropped.
  if (!syncs) CHECK(notes().terms.size() == terms);
}

TEST_CASE_METHOD(scene, "a witness that is refused the file's lock asks once a second, and recovers") {
  leader.emplace(path).lead(lock, 1);
  start_witness();
  REQUIRE(hears("following a living leader"));
  disk::refused_locks = 0;
  disk::has_no_locks = true;
  leader.reset();
  CHECK(hears("cannot be read"));
  CHECK_FALSE(eventually([] { return disk::refused_locks > 20; }, 500ms));
  disk::has_no_locks = false;
  CHECK(is_released());
}

TEST_CASE_METHOD(scene, "a leader inherits nothing from a living one, or from a copy") {
  leader.emplace(path).lead(lock, 1);
  fs::copy(path, folder / "copy");
  CHECK_FALSE(tenure::open_resume_file(path)->predecessor(lock.name()));
  CHECK_FALSE(tenure::open_resume_file(folder / "copy")->predecessor(lock.name()));
}

TEST_CASE_METHOD(scene, "a process keeps one journal for a file, and its lock, whatever becomes of the handles") {
  tenure::open_resume_file(path)->note("first", {1, noted_time});
  CHECK_FALSE(locked_file(path, locked_file::role::witness, true).is_unowned());
  const auto again = tenure::open_resume_file(folder / "./resume");
  CHECK(again == tenure::open_resume_file(path));
  CHECK_FALSE(again->predecessor("first"));
  again->note("second", {2, noted_time});
  CHECK(notes().terms.size() == 2);
}

TEST_CASE("the stored sample of a resume file with an inherited term opens") {
  const auto text = support::read_file(TENURE_SOURCE_DIR "/tests/formats/resume-v1-inherited.txt");
  const tenure::detail::resume_notes expected{
      "device=254:0 inode=131 born=1767323045.123456789",
      {{"default/copier", {81, noted_time}}, {"default/sweeper", {82, noted_time}}},
      {81}};
  CHECK(tenure::detail::parse_resume_notes(text) == expected);
  CHECK(tenure::detail::format_resume_notes(expected) == text);
}

}  // namespace
