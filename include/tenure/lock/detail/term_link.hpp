#pragma once

#include <array>
#include <cerrno>
#include <climits>
#include <string>
#include <string_view>

#include <unistd.h>

#include <tenure/detail/os/staged_file.hpp>
#include <tenure/election/detail/claim.hpp>
#include <tenure/election/result.hpp>

namespace tenure::detail {

/// A lock file's history: while a term goes on, a hidden symbolic link beside the file has the term's mark as its
/// target. One call makes such a link whole, and it outlasts the file. Its members throw `std::system_error`.
class term_link {
 public:
  static constexpr std::string_view suffix = ".tenure-term";

  explicit term_link(const file_place& place) : place_{place}, name_{'.' + place.name() + std::string{suffix}} {}

  /// Call it before `next` is installed: a term must not begin unnoted, and a release is true before it is stored.
  void note(const record& next) const {
    if (!names_term(next)) return;
    const std::string whole = next.holder.empty() ? "" : to_string(*next.mark);
    const std::string wanted = whole.substr(0, whole.find('\0'));
    if (target() == wanted) return;
    if (::unlinkat(place_.directory(), name_.c_str(), 0) != 0 && errno != ENOENT) {
      file_place::fail("cannot remove the link beside it");
    }
    // If the link exists again, a rival has revoked this write.
    if (!wanted.empty() && ::symlinkat(wanted.c_str(), place_.directory(), name_.c_str()) != 0 && errno != EEXIST) {
      file_place::fail("cannot make a link beside it");
    }
  }

  [[nodiscard]] read_result read() const {
    const auto mark = parse_mark(target());
    if (!mark) return absent{};
    return snapshot{first_record(*mark, {}), {}};
  }

 private:
  [[nodiscard]] std::string target() const {
    std::array<char, PATH_MAX> text{};
    const auto size = ::readlinkat(place_.directory(), name_.c_str(), text.data(), text.size());
    if (size < 0 && errno != ENOENT && errno != EINVAL) file_place::fail("cannot read the link beside it");
    return {text.data(), size < 0 ? 0 : static_cast<std::size_t>(size)};
  }

  const file_place& place_;
  std::string name_;
};

}  // namespace tenure::detail
