#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include <tenure/detail/text/hash.hpp>
#include <tenure/detail/text/split.hpp>
#include <tenure/election/mark.hpp>
#include <tenure/text.hpp>

namespace tenure::detail {

/// What a resume file says. Neither the file's identity nor a lease's name holds a line break.
struct resume_notes {
  std::string file_identity{};
  std::map<std::string, term_id> terms{};  ///< By the lease's name, made `printable`.
  std::set<std::uint64_t> dead{};          ///< The nonces of the terms that the writer inherited from a dead process.

  friend bool operator==(const resume_notes&, const resume_notes&) = default;
};

inline constexpr std::string_view resume_header = "tenure-resume 1\n";

inline constexpr std::string_view writes_key = "\nwrites ";
inline constexpr std::size_t writes_line_size = writes_key.size() + 9;

/// Those of the file's last line. Empty if it has no such line.
inline std::string_view writes_digits_in(std::string_view text) {
  if (text.size() < writes_line_size) return {};
  const auto line = text.substr(text.size() - writes_line_size);
  return line.starts_with(writes_key) ? line.substr(writes_key.size(), 8) : std::string_view{};
}

/// Whether `text` begins a resume file, or is what a crash leaves of one: part of the header, or zeros.
inline bool is_resume_text(std::string_view text) {
  return resume_header.starts_with(text.substr(0, resume_header.size())) ||
         text.find_first_not_of('\0') == std::string_view::npos;
}

/// The name that `printable` made `noted` from. A name that merely looks like an escape of its own stays as it is.
inline std::string noted_name(std::string_view noted) {
  constexpr std::size_t escape_size = 4;
  std::string name;
  for (auto rest = noted; !rest.empty();) {
    unsigned char byte = 0;
    const bool is_escape =
        rest.size() >= escape_size && rest.starts_with("\\x") && parse_number(rest.substr(2, 2), byte, 16);
    name += is_escape ? static_cast<char>(byte) : rest.front();
    rest.remove_prefix(is_escape ? escape_size : 1);
  }
  return printable(name) == noted ? name : std::string{noted};
}

/// The last line, with the FNV-1a hash of all before it: the file is written in place, so a write can be torn.
inline std::string resume_trailer(std::string_view body) { return "end " + std::to_string(fnv1a(body)) + '\n'; }

inline std::string format_resume_notes(const resume_notes& notes) {
  std::string text = std::string{resume_header} + "file " + notes.file_identity + '\n';
  for (const auto& [lease, id] : notes.terms) {
    text += "term nonce=" + std::to_string(id.nonce) + " began=" + std::to_string(id.began.time_since_epoch().count()) +
            " lease=" + lease + '\n';
  }
  for (const auto nonce : notes.dead) text += "dead " + std::to_string(nonce) + '\n';
  return text + resume_trailer(text);
}

/// Nothing unless the text is whole. Unknown lines are skipped, as is what follows the last.
inline std::optional<resume_notes> parse_resume_notes(std::string_view text) {
  const auto last_line = text.find("\nend ");
  if (!text.starts_with(resume_header) || last_line == std::string_view::npos) return std::nullopt;
  auto body = text.substr(0, last_line + 1);
  const auto trailer = resume_trailer(body);
  if (!text.substr(body.size()).starts_with(trailer)) return std::nullopt;
  // Blanks lead up to the line of the writes, without which the file would hide one.
  if (text.substr(body.size() + trailer.size()).starts_with(' ') && writes_digits_in(text).empty()) return std::nullopt;

  resume_notes notes;
  while (!body.empty()) {
    auto line = take_field(body, '\n');
    const auto kind = take_word(line);
    std::uint64_t nonce = 0;
    if (kind == "dead" && parse_number(line, nonce)) notes.dead.insert(nonce);
    if (kind == "file") notes.file_identity = line;
    if (kind != "term") continue;
    wall_time::rep began = 0;
    constexpr std::string_view lease_key = "lease=";
    if (!take_number(line, "nonce=", nonce) || !take_number(line, "began=", began) || !line.starts_with(lease_key)) {
      return std::nullopt;
    }
    notes.terms[std::string{line.substr(lease_key.size())}] = {nonce, wall_time{wall_time::duration{began}}};
  }
  return notes;
}

}  // namespace tenure::detail
