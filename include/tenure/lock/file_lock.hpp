#pragma once

#include <climits>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <variant>

#include <tenure/detail/os/shared_volume.hpp>
#include <tenure/lock/blocking_lock.hpp>
#include <tenure/lock/detail/file_store.hpp>
#include <tenure/lock/detail/file_watcher.hpp>
#include <tenure/text.hpp>

namespace tenure {

/// For a `file_lock`.
struct file_lock_options {
  /// Accepts a file system that is otherwise refused as shared. You vouch that all candidates run under one kernel.
  bool trust_volume = false;
};

/// A lock in a file on a local file system, for processes on one host.
///
/// A write replaces the file whole, and is on disk before it is acknowledged. A process that is killed or frozen in
/// the middle of one holds the others up only for a moment, and on waking cannot overwrite what they wrote. A file
/// that cannot be decoded is reported and never overwritten. Each object in use has a thread; all watches share one.
///
/// Its name is the absolute path. Its history is the term that has not been released, even if the file has been
/// removed since.
class file_lock : public blocking_lock<detail::file_store> {
 public:
  /// The first write creates the file. Every candidate needs to read and write both it and its directory.
  /// Throws `settings_error` if `path` cannot name a regular file, or its directory is missing, unreadable, or on a
  /// file system that several hosts can mount.
  explicit file_lock(const std::filesystem::path& path, const file_lock_options& options = {})
      : blocking_lock{detail::file_store{checked(path, options)}} {}

  /// Reports each change until the handle is destroyed.
  [[nodiscard]] std::shared_ptr<void> watch(const watch_sink& sink) const {
    const detail::file_store file{name()};
    const auto changed = [file, sink, last = std::optional<read_result>{}]() mutable {
      const auto present = file.read();
      if (std::exchange(last, present) != present) sink(present);
      return !std::holds_alternative<failure>(present);
    };
    const auto end = [file, sink](const std::system_error& error) { sink(file.failure_from(error)); };
    return detail::file_watcher::watch({name(), changed, end});
  }

 private:
  static std::string checked(const std::filesystem::path& path, const file_lock_options& options) {
    const auto refusal = [&](const std::string& why) {
      return settings_error{"the lock file's path " + in_quotes(path.native()) + " cannot be used: " + why};
    };
    if (!path.has_filename()) throw refusal("it has no file name");
    if (path.native().find('\0') != std::string::npos) throw refusal("it holds a null character");
    try {
      std::string absolute = std::filesystem::absolute(path);
      const detail::file_place place{absolute};
      constexpr auto longest = NAME_MAX - detail::staged_file::name_overhead;
      if (place.name().size() > longest) throw refusal("its name is over " + std::to_string(longest) + " bytes");
      static_cast<void>(place.open());
      if (const auto shared = detail::shared_file_system_of(place.directory()); shared && !options.trust_volume) {
        throw refusal("it is on " + std::string{*shared} +
                      ", where a host may see an old file, so that two could lead; use a local file system, a Lease or "
                      "etcd; or, if all candidates run under one kernel, set trust-volume");
      }
      return absolute;
    } catch (const std::system_error& error) {
      throw refusal(error.what());
    }
  }
};

}  // namespace tenure
