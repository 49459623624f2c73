#pragma once

#include <poll.h>
#include <sys/inotify.h>

#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <set>
#include <string>
#include <system_error>
#include <utility>

#include <tenure/detail/os/descriptor.hpp>
#include <tenure/detail/os/read.hpp>

namespace tenure::detail {

/// Wakes a `poll` when the file at one path may have changed, come or gone. Neither the file nor its directory need
/// exist. A file that the path once named is watched for as long as it lives. For one thread.
class path_watch {
 public:
  explicit path_watch(std::filesystem::path absolute_path) : path_{std::move(absolute_path)} {}

  [[nodiscard]] pollfd interest() const { return {.fd = inotify_.get(), .events = POLLIN, .revents = 0}; }

  /// Forgets the news so far, and follows what the path now leads to. Call it before each look at the file.
  /// Throws `std::system_error`, and then changes may go unnoticed.
  void rearm() {
    if (!inotify_) inotify_ = descriptor{::inotify_init1(IN_CLOEXEC | IN_NONBLOCK)};
    if (!inotify_) throw std::system_error{errno, std::generic_category(), "inotify_init"};
    std::string unread;
    read_bounded(inotify_, unread, std::size_t{1} << 20U);

    std::set<int> directories;
    constexpr int most_links = 40;
    auto place = path_;
    for (int links = 0; links < most_links; ++links) {
      directories.insert(watch_nearest(place.parent_path()));
      std::error_code not_a_link;
      place = place.parent_path() / std::filesystem::read_symlink(place, not_a_link);
      if (not_a_link) break;
    }
    for (const int old : std::exchange(directories_, directories)) {
      if (!directories.contains(old)) ::inotify_rm_watch(inotify_.get(), old);
    }
    // Its deletion changes its link count, which is an attribute.
    static_cast<void>(watch(path_, IN_MODIFY | IN_ATTRIB | IN_MOVE_SELF));
  }

 private:
  /// Negative if there is no such file.
  [[nodiscard]] int watch(const std::filesystem::path& what, std::uint32_t events) const {
    const int id = ::inotify_add_watch(inotify_.get(), what.c_str(), events);
    if (id < 0 && errno != ENOENT) throw std::system_error{errno, std::generic_category(), "inotify_add_watch"};
    return id;
  }

  /// Watches `directory`, or else the nearest one above it that exists.
  [[nodiscard]] int watch_nearest(const std::filesystem::path& directory) const {
    constexpr std::uint32_t events = IN_CREATE | IN_MOVED_TO | IN_DELETE_SELF | IN_MOVE_SELF;
    if (const int id = watch(directory, events); id >= 0 || !directory.has_relative_path()) return id;
    const int above = watch_nearest(directory.parent_path());
    const int made_meanwhile = watch(directory, events);
    return made_meanwhile >= 0 ? made_meanwhile : above;
  }

  std::filesystem::path path_;
  descriptor inotify_;
  std::set<int> directories_;
};

}  // namespace tenure::detail
