#pragma once

#include <set>
#include <string>
#include <string_view>
#include <system_error>
#include <variant>

#include <tenure/detail/config.hpp>
#include <tenure/lock/detail/file_store.hpp>
#include <tenure/steps/detail/listing_builder.hpp>
#include <tenure/steps/file_listing.hpp>
#include <tenure/text.hpp>

namespace tenure {
namespace detail {

/// A write that is under way, or that a killed process left behind, holds a whole record too.
inline bool is_staged_name(std::string_view name) {
  constexpr std::string_view marker = ".tenure-";
  if (!name.starts_with('.') || name.size() <= staged_file::name_overhead) return false;
  return name.substr(name.size() - staged_file::name_overhead + 1).starts_with(marker);
}

/// A set, since a file that is replaced meanwhile may be met twice. Throws `std::system_error`.
inline std::set<std::string> regular_files_in(const std::filesystem::path& folder) {
  std::set<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator{std::filesystem::absolute(folder)}) {
    std::error_code unknown;  // Reading the file will say why.
    const bool may_be_regular = entry.is_regular_file(unknown) || unknown;
    const std::string name = entry.path().filename();
    if (may_be_regular && !is_staged_name(name) && !name.ends_with(file_store::link_suffix)) paths.insert(entry.path());
  }
  return paths;
}

/// Tells a damaged lock file from a file that never was one.
inline bool has_lock_heading(const std::string& path) {
  try {
    const auto file = file_place{path}.open();
    return file && file_place::read(file, record_text::most_bytes).find(record_text::magic) != std::string::npos;
  } catch (const std::system_error&) {
    return true;
  }
}

}  // namespace detail

TENURE_INLINE steps::listing steps::list_lock_files(const std::filesystem::path& folder) {
  detail::listing_builder found;
  try {
    for (const auto& path : detail::regular_files_in(folder)) {
      const auto read = detail::file_store{path}.read();
      const auto* fault = std::get_if<failure>(&read);
      if (fault != nullptr && fault->code == errc::corrupt && !detail::has_lock_heading(path)) {
        found.add_other(path);
      } else if (!std::holds_alternative<absent>(read)) {
        found.add(path, read);
      }
    }
  } catch (const std::system_error& error) {
    const auto code = error.code() == std::errc::permission_denied ? errc::forbidden : errc::unavailable;
    return found.failed(
        {code, "the folder " + in_quotes(folder.native()) + " cannot be listed: " + error.code().message(), false});
  }
  return found.finish();
}

}  // namespace tenure
