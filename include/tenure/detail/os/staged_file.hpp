#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstddef>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include <tenure/detail/os/descriptor.hpp>
#include <tenure/detail/os/process.hpp>
#include <tenure/detail/os/read.hpp>
#include <tenure/text.hpp>

// Files that are replaced whole. Whatever fails here throws std::system_error.
namespace tenure::detail {

/// A file's directory, and its name there. The file need not exist.
class file_place {
 public:
  /// Follows symbolic links, dangling ones too, so that the file is replaced and never a link to it.
  explicit file_place(std::string absolute_path) {
    // The kernel judges first, for it refuses loops, and links that strangers plant in shared directories.
    if (::faccessat(AT_FDCWD, absolute_path.c_str(), F_OK, AT_EACCESS) != 0 && errno != ENOENT) fail("cannot reach it");
    std::array<char, PATH_MAX> target{};
    for (int links = 0;; ++links) {
      const auto slash = absolute_path.rfind('/');
      directory_path_ = absolute_path.substr(0, slash + 1);
      name_ = absolute_path.substr(slash + 1);
      const auto size = ::readlink(absolute_path.c_str(), target.data(), target.size());
      if (size <= 0) break;
      if (links == 40) fail("cannot reach it", ELOOP);
      absolute_path = (target[0] == '/' ? "" : directory_path_) + std::string{target.data(), target.data() + size};
    }
    const auto doing = "cannot open its directory " + in_quotes(directory_path_);
    directory_ = descriptor{::open(directory_path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (!directory_) fail(doing.c_str());
  }

  [[nodiscard]] int directory() const noexcept { return directory_.get(); }
  [[nodiscard]] const std::string& directory_path() const noexcept { return directory_path_; }
  [[nodiscard]] const std::string& name() const noexcept { return name_; }

  /// The file, open for reading; none if it does not exist.
  [[nodiscard]] descriptor open() const {
    descriptor file{::openat(directory(), name_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW)};
    if (!file && errno != ENOENT) fail("cannot open it");
    if (struct stat status{}; file && (::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode))) {
      fail("it is not a regular file", S_ISDIR(status.st_mode) ? EISDIR : EINVAL);
    }
    return file;
  }

  /// The rest of `file`, or a little more than `most` bytes of it.
  [[nodiscard]] static std::string read(const descriptor& file, std::size_t most) {
    std::string text;
    if (const int error = read_bounded(file, text, most); error != 0 && error != EFBIG) fail("cannot read it", error);
    return text;
  }

  /// Makes the directory's last change survive a loss of power.
  void sync() const {
    if (::fsync(directory()) != 0 && errno != EINVAL) fail("cannot sync its directory");
  }

  [[noreturn]] static void fail(const char* doing, int error = errno) {
    throw std::system_error{error, std::generic_category(), doing};
  }

 private:
  descriptor directory_;
  std::string directory_path_;
  std::string name_;
};

/// A file's next content, under a unique name beside it. Any process can revoke it, by removing that name, up to the
/// instant that it is installed. That gives a compare-and-swap with no mutex for a frozen process to hold:
///
///     stage; revoke all rivals; read and compare; install.
///
/// Of two writers, one staged first. The other then either revokes it, so that it is never installed, or finds it
/// gone, and reads what it installed.
class staged_file {
 public:
  /// How much longer a staged name is than the file's.
  static constexpr std::size_t name_overhead = 25;

  staged_file(const file_place& place, mode_t mode) : place_{place}, prefix_{'.' + place.name() + ".tenure-"} {
    name_ = prefix_;
    for (auto bits = random_bits(); name_.size() < place.name().size() + name_overhead; bits >>= 4U) {
      name_ += digits[bits & 0xFU];
    }
    reserve_standard_descriptors();
    file_ = descriptor{::openat(place.directory(), name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)};
    if (!file_) file_place::fail("cannot create a file in its directory");
  }
  staged_file(const staged_file&) = delete;
  staged_file& operator=(const staged_file&) = delete;
  ~staged_file() { ::unlinkat(place_.directory(), name_.c_str(), 0); }

  /// The names that other writers, living or dead, have staged for the same file.
  [[nodiscard]] std::vector<std::string> rivals() const {
    descriptor again{::openat(place_.directory(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    const auto close = [](DIR* open) { ::closedir(open); };
    const std::unique_ptr<DIR, decltype(close)> listing{again ? ::fdopendir(again.get()) : nullptr, close};
    if (!listing) file_place::fail("cannot list its directory");
    again.release();
    for (std::vector<std::string> found;;) {
      errno = 0;
      const dirent* entry = ::readdir(listing.get());
      if (entry == nullptr && errno != 0) file_place::fail("cannot list its directory");
      if (entry == nullptr) return found;
      const std::string_view name = entry->d_name;
      if (name.size() == name_.size() && name.starts_with(prefix_) && name != name_ &&
          name.find_first_not_of(digits, prefix_.size()) == std::string_view::npos) {
        found.emplace_back(name);
      }
    }
  }

  void revoke(const std::string& rival) const {
    if (::unlinkat(place_.directory(), rival.c_str(), 0) != 0 && errno != ENOENT) {
      file_place::fail("cannot remove another process's unfinished write from its directory");
    }
  }

  /// Puts `text` in the place of `old`, or of no file. False if this was revoked, or the file came or went meanwhile.
  [[nodiscard]] bool install(std::string_view text, const descriptor& old) const {
    if (old) take_attributes(old);
    while (!text.empty()) {
      const auto count = ::write(file_.get(), text.data(), text.size());
      if (count < 0 && errno != EINTR) file_place::fail("cannot write it");
      if (count > 0) text.remove_prefix(static_cast<std::size_t>(count));
    }
    if (::fsync(file_.get()) != 0) file_place::fail("cannot sync it");
    const int directory = place_.directory();
    const char* target = place_.name().c_str();
    // The flags guard against a deletion or a creation by hand. Not every file system has them.
    if (::renameat2(directory, name_.c_str(), directory, target, old ? RENAME_EXCHANGE : RENAME_NOREPLACE) == 0) {
      return true;
    }
    if ((errno == EINVAL || errno == ENOSYS) && ::renameat(directory, name_.c_str(), directory, target) == 0) {
      return true;
    }
    if (errno == ENOENT || errno == EEXIST) return false;
    file_place::fail(errno == EBUSY ? "cannot replace a mount point; mount its directory instead"
                                    : "cannot replace it");
  }

 private:
  static constexpr std::string_view digits = "0123456789abcdef";

  /// Keeps the mode, and as far as this process may, the owner, the group, and extended attributes such as ACLs.
  void take_attributes(const descriptor& old) const {
    // A rename asks only for a right to the directory.
    if (::faccessat(place_.directory(), place_.name().c_str(), W_OK, AT_EACCESS) != 0 && errno != ENOENT) {
      file_place::fail("cannot write it");
    }
    struct stat status{};
    if (::fstat(old.get(), &status) != 0) file_place::fail("cannot read its mode");
    for (const uid_t owner : {status.st_uid, static_cast<uid_t>(-1)}) {
      if (::fchown(file_.get(), owner, status.st_gid) == 0) break;
    }
    if (::fchmod(file_.get(), status.st_mode & 0777U) != 0) file_place::fail("cannot keep its mode");
    if (::flistxattr(old.get(), nullptr, 0) <= 0) return;
    std::vector<char> names(XATTR_LIST_MAX);
    std::vector<char> value(XATTR_SIZE_MAX);
    const auto length = ::flistxattr(old.get(), names.data(), names.size());
    for (const char* name = names.data(); name - names.data() < length; name += std::string_view{name}.size() + 1) {
      const auto size = ::fgetxattr(old.get(), name, value.data(), value.size());
      if (size >= 0) ::fsetxattr(file_.get(), name, value.data(), static_cast<std::size_t>(size), 0);
    }
  }

  const file_place& place_;
  std::string prefix_;
  std::string name_;
  descriptor file_;
};

}  // namespace tenure::detail
