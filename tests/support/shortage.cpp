#include "support/shortage.hpp"

#include <fcntl.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <condition_variable>
#include <cstdarg>
#include <ctime>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>

namespace shortage {
namespace {

// A trial lasts until its plan ends. The library's threads are detached and end a little later, so each remembers its
// trial, or its last requests would be counted in the next one.
constexpr std::size_t no_trial = 0;
thread_local std::size_t own_trial = no_trial;
thread_local bool on_library_thread = false;
std::atomic<int> sleeps{0};

std::mutex mutex;  // Guards all below.
std::size_t current_trial = 1;
std::optional<resource> scarce;
std::size_t first_refused = 0;
std::size_t most_refused = 0;
std::size_t asked = 0;
std::size_t refused = 0;
bool starts_slowly = false;
std::size_t held = 0;
std::condition_variable may_start;

void await_start() {
  std::unique_lock lock{mutex};
  ++held;
  may_start.wait(lock, [] { return !starts_slowly || own_trial != current_trial; });
  --held;
}

bool refuses(resource what) {
  if (own_trial == no_trial) return false;
  const std::lock_guard lock{mutex};
  if (own_trial != current_trial || scarce != what) return false;
  const std::size_t number = ++asked;
  if (number < first_refused || number - first_refused >= most_refused) return false;
  ++refused;
  return true;
}

int no_descriptor() {
  errno = EMFILE;
  return -1;
}

struct inheriting_body final : std::thread::_State {
  std::thread::_State_ptr body;
  std::size_t trial = own_trial;

  void _M_run() override {
    own_trial = trial;
    on_library_thread = true;
    await_start();
    body->_M_run();
  }
};

}  // namespace

plan::plan(resource what, std::size_t nth, std::size_t count) {
  const std::lock_guard lock{mutex};
  scarce = what;
  first_refused = nth;
  most_refused = count;
  asked = refused = 0;
}

plan::~plan() {
  const std::lock_guard lock{mutex};
  scarce.reset();
  ++current_trial;
}

std::size_t refusals() {
  const std::lock_guard lock{mutex};
  return refused;
}

slow_start::slow_start() {
  const std::lock_guard lock{mutex};
  starts_slowly = true;
}

slow_start::~slow_start() {
  const std::lock_guard lock{mutex};
  starts_slowly = false;
  ++current_trial;
  may_start.notify_all();
}

std::size_t held_threads() {
  const std::lock_guard lock{mutex};
  return held;
}

int timer_sleeps() { return sleeps; }

acting_as::acting_as(bool replica_under_test) : trial_before_{own_trial} {
  const std::lock_guard lock{mutex};
  own_trial = replica_under_test ? current_trial : no_trial;
}

acting_as::~acting_as() { own_trial = trial_before_; }

// With the linker's --wrap=NAME, each call of NAME comes to __wrap_NAME, and __real_NAME is the original.
#define START_THREAD "_ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE"
void real_start_thread(std::thread*, std::thread::_State_ptr, void (*)()) asm("__real_" START_THREAD);
void start_thread(std::thread*, std::thread::_State_ptr, void (*)()) asm("__wrap_" START_THREAD);
void* real_new(std::size_t) asm("__real__Znwm");
void* allocate(std::size_t) asm("__wrap__Znwm");
int real_timerfd_create(int, int) asm("__real_timerfd_create");
int create_timer(int, int) asm("__wrap_timerfd_create");
int real_eventfd(unsigned, int) asm("__real_eventfd");
int create_event(unsigned, int) asm("__wrap_eventfd");
int real_inotify_init1(int) asm("__real_inotify_init1");
int create_inotify(int) asm("__wrap_inotify_init1");
int real_openat(int, const char*, int, ...) asm("__real_openat");
int open_at(int, const char*, int, ...) asm("__wrap_openat");
int open_path(const char*, int, ...) asm("__wrap_open");
int real_nanosleep(const timespec*, timespec*) asm("__real_nanosleep");
int count_sleep(const timespec*, timespec*) asm("__wrap_nanosleep");

void start_thread(std::thread* thread, std::thread::_State_ptr body, void (*dependency)()) {
  if (refuses(resource::threads)) throw std::system_error{EAGAIN, std::generic_category()};
  if (own_trial != no_trial) {
    auto inheriting = std::make_unique<inheriting_body>();
    inheriting->body = std::move(body);
    body = std::move(inheriting);
  }
  real_start_thread(thread, std::move(body), dependency);
}

void* allocate(std::size_t size) {
  if (on_library_thread && refuses(resource::memory)) throw std::bad_alloc{};
  return real_new(size);
}

int create_timer(int clock, int flags) {
  return refuses(resource::descriptors) ? no_descriptor() : real_timerfd_create(clock, flags);
}

int create_event(unsigned count, int flags) {
  return refuses(resource::descriptors) ? no_descriptor() : real_eventfd(count, flags);
}

int create_inotify(int flags) { return refuses(resource::descriptors) ? no_descriptor() : real_inotify_init1(flags); }

int open_at(int directory, const char* path, int flags, ...) {
  std::va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return refuses(resource::descriptors) ? no_descriptor() : real_openat(directory, path, flags, mode);
}

int open_path(const char* path, int flags, ...) {
  std::va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return open_at(AT_FDCWD, path, flags, mode);
}

int count_sleep(const timespec* span, timespec* left) {
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  const std::string_view thread{name.data()};
  if (thread == "tenure-driver" || thread == "tenure-watchdog") ++sleeps;
  return real_nanosleep(span, left);
}

}  // namespace shortage
