#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

#include <tenure/detail/os/descriptor.hpp>
#include <tenure/detail/os/read.hpp>
#include <tenure/detail/os/shared_volume.hpp>
#include <tenure/detail/os/started_programs.hpp>

namespace tenure::detail {

/// An open resume file, and its OS lock. A leader holds the exclusive lock until it and all that it started have died,
/// and only that holder writes. Anyone else takes the shared lock for an instant, to learn that nobody has the
/// exclusive one.
///
/// Members throw `std::system_error`. Those that lock may run beside any other; `read` and `write` may not.
class locked_file {
 public:
  enum class role { leader, witness };

  /// A leader creates the file if need be. Throws `std::runtime_error` too, for a file whose lock would prove nothing.
  locked_file(const std::string& path, role as, bool trust_volume) {
    reserve_standard_descriptors();
    const int access = as == role::leader ? O_RDWR | O_CREAT : O_RDONLY;
    file_ = descriptor{::open(path.c_str(), access | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0600)};
    struct statx about{};
    if (!file_ || ::statx(file_.get(), "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &about) != 0) fail();
    if (!S_ISREG(about.stx_mode)) throw std::runtime_error{"it is not a regular file"};
    if (!trust_volume) refuse_shared_volume();
    const auto born = (about.stx_mask & STATX_BTIME) != 0 ? about.stx_btime : statx_timestamp{};
    identity_ = "device=" + std::to_string(about.stx_dev_major) + ':' + std::to_string(about.stx_dev_minor) +
                " inode=" + std::to_string(about.stx_ino) + " born=" + std::to_string(born.tv_sec) + '.' +
                std::to_string(born.tv_nsec);
  }

  /// Differs for a copy of the file.
  [[nodiscard]] const std::string& identity() const { return identity_; }

  /// From now on every program that this process starts shares the lock, unless it closes the descriptor. That has a
  /// number which scripts do not use for files of their own.
  void share_with_programs() {
    constexpr int out_of_the_way = 64;
    inherited_ = descriptor{::fcntl(file_.get(), F_DUPFD, out_of_the_way)};
    if (!inherited_) inherited_ = descriptor{::fcntl(file_.get(), F_DUPFD, STDERR_FILENO + 1)};
    if (!inherited_) fail();
    resume_descriptor_v1 = inherited_.get();
  }

  /// Takes the exclusive lock, until the file is closed.
  [[nodiscard]] bool try_own() const { return lock(LOCK_EX | LOCK_NB); }
  void wait_to_own() const { lock(LOCK_EX); }

  /// If so, whoever wrote what was read *before* this call is dead. Never call these two on a file that is owned.
  [[nodiscard]] bool is_unowned() const { return lock(LOCK_SH | LOCK_NB) && lock(LOCK_UN); }
  void wait_until_unowned() const {
    lock(LOCK_SH);
    lock(LOCK_UN);
  }

  /// All of the file, or a little more than `limit` bytes of it.
  [[nodiscard]] std::string read(std::size_t limit = std::size_t{16} << 20U) const {
    if (::lseek(file_.get(), 0, SEEK_SET) != 0) fail();
    std::string text;
    const int error = read_bounded(file_, text, limit);
    if (error != 0 && error != EFBIG) fail(error);
    return text;
  }

  /// In place, since a renamed file would be another file, which nobody has locked.
  void write(std::string_view text, std::size_t offset = 0) const {
    for (std::size_t done = 0; done < text.size();) {
      const auto rest = text.substr(done);
      const auto count = ::pwrite(file_.get(), rest.data(), rest.size(), static_cast<off_t>(offset + done));
      if (count <= 0) fail();
      done += static_cast<std::size_t>(count);
    }
  }

  /// The eight bytes at `offset`, which is a multiple of eight within the file.
  [[nodiscard]] std::shared_ptr<std::uint64_t> map(std::size_t offset) const {
    const std::size_t size = offset + sizeof(std::uint64_t);
    void* const start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
    if (start == MAP_FAILED) fail();
    const std::span words{static_cast<std::uint64_t*>(start), size / sizeof(std::uint64_t)};
    return {&words.back(), [start, size](std::uint64_t*) { ::munmap(start, size); }};
  }

  void sync() const noexcept { ::fsync(file_.get()); }

 private:
  [[noreturn]] static void fail(int error = errno) { throw std::system_error{error, std::generic_category()}; }

  /// False if it would have had to wait.
  bool lock(int operation) const {  // NOLINT(modernize-use-nodiscard)
    while (::flock(file_.get(), operation) != 0) {
      if (errno == EWOULDBLOCK && (operation & LOCK_NB) != 0) return false;
      if (errno != EINTR) fail();
    }
    return true;
  }

  void refuse_shared_volume() const {
    const auto shared = shared_file_system_of(file_.get());
    if (!shared) return;
    throw std::runtime_error{"it is on " + std::string{*shared} +
                             ", and on a network or FUSE volume a lock does not prove that its last owner died. Use a "
                             "local volume; or, if one kernel keeps all of this one's locks, set trust-volume"};
  }

  descriptor file_;
  descriptor inherited_;
  std::string identity_;
};

}  // namespace tenure::detail
