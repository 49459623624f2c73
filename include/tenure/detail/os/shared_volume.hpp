#pragma once

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <optional>
#include <string_view>
#include <system_error>

#include <sys/vfs.h>

namespace tenure::detail {

/// The name of the file system with this `statfs` type, if several hosts can mount it. Such a file system gives away
/// the lock of a client that is cut off but alive, or keeps each host's locks apart, and may show a host an old file.
constexpr std::optional<std::string_view> shared_file_system(std::uint32_t type) {
  struct file_system {
    std::uint32_t type;
    std::string_view name;
  };
  constexpr auto shared = std::to_array<file_system>({
      {0x01021997, "9P (which gVisor reports for every volume of the host)"},
      {0x61636673, "ACFS"},
      {0x5346414F, "AFS"},
      {0x6B414653, "AFS"},
      {0x19830326, "BeeGFS"},
      {0x00C36400, "CephFS"},
      {0x73757245, "Coda"},
      {0x65735546, "FUSE"},
      {0x01161970, "GFS2"},
      {0x47504653, "GPFS"},
      {0x013111A8, "IBRIX"},
      {0x0BD00BD0, "Lustre"},
      {0x0000564C, "NCP"},
      {0x00006969, "NFS"},
      {0x7461636F, "OCFS2"},
      {0x20030528, "OrangeFS"},
      {0xAAD7AAEA, "PanFS"},
      {0x7C7C6673, "a Parallels shared folder"},
      {0x0000517B, "SMB"},
      {0xFE534D42, "SMB"},
      {0xFF534D42, "SMB"},
      {0xBEEFDEAD, "StorNext"},
      {0x786F4256, "a VirtualBox shared folder"},
      {0xBACBACBC, "a VMware shared folder"},
      {0xA501FCF5, "VxFS"},
      {0x18031977, "WekaFS"},
  });
  const auto* const found = std::ranges::find(shared, type, &file_system::type);
  return found != shared.end() ? std::optional{found->name} : std::nullopt;
}

/// The same for an open file. Throws `std::system_error`.
inline std::optional<std::string_view> shared_file_system_of(int file) {
  struct statfs volume{};
  if (::fstatfs(file, &volume) != 0) throw std::system_error{errno, std::generic_category()};
  return shared_file_system(static_cast<std::uint32_t>(volume.f_type));
}

}  // namespace tenure::detail
