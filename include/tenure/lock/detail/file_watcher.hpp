#pragma once

#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <tenure/detail/os/descriptor.hpp>
#include <tenure/detail/os/doorbell.hpp>
#include <tenure/detail/os/process_wide.hpp>
#include <tenure/detail/os/staged_file.hpp>
#include <tenure/detail/os/thread.hpp>

namespace tenure::detail {

/// What to watch, and whom to tell. The calls come one at a time.
struct file_interest {
  std::string absolute_path;
  std::function<bool()> changed;                      ///< Also called once at the start. False ends the watch.
  std::function<void(const std::system_error&)> end;  ///< The watch failed.
};

class file_watcher;
TENURE_PROCESS_WIDE per_process<file_watcher> file_watcher_v1;

/// Watches files for a whole process with one thread and one inotify instance, of which a user may have only 128.
/// Both exist only while there is a watch.
class file_watcher {
 public:
  /// Watches until the last copy of the result is destroyed. Neither this call nor that destruction blocks.
  [[nodiscard]] static std::shared_ptr<void> watch(file_interest wanted) {
    auto interest = std::make_shared<const file_interest>(std::move(wanted));
    auto& self = file_watcher_v1.get();
    try {
      self.add(interest);
    } catch (const std::system_error& error) {
      interest->end(error);
      return nullptr;
    }
    return {&self, [held = std::move(interest)](file_watcher* owner) mutable {
              held.reset();
              owner->wake_thread();
            }};
  }

 private:
  struct entry {
    std::weak_ptr<const file_interest> interest{};
    int directory = -1;  // Its inotify watch, which all entries in that directory share.
    std::string name{};
    bool due = true;
    bool directory_gone = false;
  };

  void add(const std::shared_ptr<const file_interest>& interest) {
    const std::lock_guard guard{mutex_};
    if (!wake_) {
      auto wake = std::make_unique<const doorbell>();
      start_thread("tenure-files", [this, &bell = *wake] { serve(bell); }).detach();
      wake_ = std::move(wake);
    }
    arrivals_.push_back({interest});
    wake_->ring();
  }

  /// It then drops the watches that have ended. A forked child has no such thread.
  void wake_thread() {
    if (!home_.is_current()) return;
    const std::lock_guard guard{mutex_};
    if (wake_) wake_->ring();
  }

  void serve(const doorbell& wake) {
    descriptor inotify;
    for (std::list<entry> entries; take_arrivals(entries);) {
      for (auto at = entries.begin(); at != entries.end();) {
        if (attend(*at, inotify)) {
          ++at;
          continue;
        }
        const int directory = at->directory;
        at = entries.erase(at);
        const auto shares_it = [&](const entry& other) { return other.directory == directory; };
        if (std::none_of(entries.begin(), entries.end(), shares_it)) ::inotify_rm_watch(inotify.get(), directory);
      }
      if (entries.empty()) continue;
      std::array<pollfd, 2> sources{{wake.interest(), {inotify.get(), POLLIN, 0}}};
      ::poll(sources.data(), sources.size(), -1);
      wake.clear();
      note_events(inotify, entries);
    }
  }

  /// False if there is nothing left to watch; the next watch then starts a new thread.
  bool take_arrivals(std::list<entry>& entries) {
    const std::lock_guard guard{mutex_};
    entries.splice(entries.end(), arrivals_);
    if (entries.empty()) wake_.reset();
    return !entries.empty();
  }

  /// False if the watch has ended.
  static bool attend(entry& watched, descriptor& inotify) {
    if (!std::exchange(watched.due, false)) return !watched.interest.expired();
    const auto interest = watched.interest.lock();
    if (!interest) return false;
    try {
      if (watched.directory_gone) file_place::fail("its directory was moved or removed", ENOENT);
      if (watched.directory < 0) begin(watched, file_place{interest->absolute_path}, inotify);
    } catch (const std::system_error& error) {
      interest->end(error);
      return false;
    }
    return interest->changed();
  }

  // The directory is watched, because each write puts a new file in the old one's place.
  static void begin(entry& watched, const file_place& place, descriptor& inotify) {
    if (!inotify) inotify = descriptor{::inotify_init1(IN_CLOEXEC | IN_NONBLOCK)};
    if (!inotify) file_place::fail("cannot watch it; see fs.inotify.max_user_instances");
    constexpr auto events = IN_MOVE | IN_DELETE | IN_CLOSE_WRITE | IN_DELETE_SELF | IN_MOVE_SELF | IN_ONLYDIR;
    watched.name = place.name();
    watched.directory = ::inotify_add_watch(inotify.get(), place.directory_path().c_str(), events);
    if (watched.directory < 0) file_place::fail("cannot watch it; see fs.inotify.max_user_watches");
  }

  static void note_events(const descriptor& inotify, std::list<entry>& entries) {
    std::array<char, 8192> buffer{};
    const auto size = ::read(inotify.get(), buffer.data(), buffer.size());
    for (const char* at = buffer.data(); at - buffer.data() < size;) {
      inotify_event event{};
      std::memcpy(&event, at, sizeof event);
      const std::string_view name = event.len == 0 ? "" : at + sizeof event;
      at += sizeof event + event.len;
      for (auto& watched : entries) {
        const bool here = watched.directory == event.wd;
        if (here && name.empty()) watched.directory_gone = true;
        if ((here && (name.empty() || name == watched.name)) || (event.mask & IN_Q_OVERFLOW) != 0) watched.due = true;
      }
    }
  }

  home_process home_;
  std::mutex mutex_;                      // Guards the two below.
  std::unique_ptr<const doorbell> wake_;  // Set while the thread runs.
  std::list<entry> arrivals_;
};

}  // namespace tenure::detail
