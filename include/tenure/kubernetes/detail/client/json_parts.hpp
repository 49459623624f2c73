#pragma once

#include <concepts>
#include <cstddef>
#include <string>
#include <string_view>

#include <tenure/detail/text/split.hpp>

// Cuts JSON text at its outer commas and colons, and decodes nothing, so that a parser can be given each part alone.

namespace tenure::detail::kube {

/// Finds the brackets, commas and colons that lie outside strings. The text may grow from one call to the next.
class json_scanner {
 public:
  /// The place of the next one that has at most `most_depth` brackets around it, or `npos`.
  std::size_t next(std::string_view text, std::ptrdiff_t most_depth) {
    std::size_t at = at_;
    bool is_found = false;
    while (!is_found && at < text.size()) {
      if (in_string_) {
        at = skip_string(text, at);
        continue;
      }
      const char c = text[at++];
      in_string_ = c == '"';
      if (c == '{' || c == '[') is_found = depth_++ <= most_depth;
      if (c == '}' || c == ']') is_found = --depth_ <= most_depth;
      if (c == ',' || c == ':') is_found = depth_ <= most_depth;
    }
    at_ = at;
    return is_found ? at - 1 : std::string_view::npos;
  }

  /// How many brackets are open after the last find.
  [[nodiscard]] std::ptrdiff_t depth() const noexcept { return depth_; }

  /// So many bytes, up to a find, have been removed from the start of the text.
  void forget(std::size_t count) noexcept { at_ -= count; }

 private:
  std::size_t skip_string(std::string_view text, std::size_t from) {
    const auto quote = text.find('"', from);
    if (quote == std::string_view::npos) return text.size();
    std::size_t backslashes = 0;
    while (text[quote - backslashes - 1] == '\\') ++backslashes;
    in_string_ = backslashes % 2 == 1;
    return quote + 1;
  }

  std::size_t at_ = 0;
  std::ptrdiff_t depth_ = 0;
  bool in_string_ = false;
};

/// The text of an object's member. Empty if it has none, or if the object's brackets or quotes do not close.
inline std::string_view part_named(std::string_view object, std::string_view name) {
  object = trimmed(object);
  if (!object.starts_with('{')) return {};
  const auto wanted = '"' + std::string{name} + '"';
  json_scanner scanner;
  std::string_view previous;
  std::string_view found;
  std::size_t start = scanner.next(object, 1) + 1;
  for (auto at = scanner.next(object, 1); at != std::string_view::npos; at = scanner.next(object, 1)) {
    if (scanner.depth() > 0 && object[at] != ',' && object[at] != ':') continue;
    const auto part = trimmed(object.substr(start, at - start));
    if (found.empty() && object[start - 1] == ':' && previous == wanted) found = part;
    previous = part;
    start = at + 1;
    if (scanner.depth() == 0) return start == object.size() ? found : std::string_view{};
  }
  return {};
}

/// Cuts the items out of a list while it arrives, and keeps only the rest of it.
class list_splitter {
 public:
  /// Calls `on_item` with the text of each item that is now whole. False from that ends the call, and is its result.
  template <std::predicate<std::string_view> OnItem>
  bool add(std::string_view bytes, OnItem on_item) {
    unsplit_ += bytes;
    const std::string_view text = unsplit_;
    std::size_t start = 0;
    for (auto at = scanner_.next(text, 2); at != std::string_view::npos; at = scanner_.next(text, 2)) {
      const auto before = text.substr(start, at - start);
      if (!in_items_) {
        if (text[at] != '[' || scanner_.depth() != 2 || !ends_with_items(before)) continue;
        envelope_.append(before) += '[';
        in_items_ = true;
        start = at + 1;
      } else if (text[at] == ',' || scanner_.depth() < 2) {
        if (!trimmed(before).empty() && !on_item(trimmed(before))) return false;
        in_items_ = text[at] == ',';
        start = in_items_ ? at + 1 : at;
      }
    }
    unsplit_.erase(0, start);
    scanner_.forget(start);
    return true;
  }

  /// The list so far, without its items, and closed as if it ended with them.
  [[nodiscard]] std::string head() const { return envelope_ + "]}"; }

  /// The whole list without its items, once it has ended.
  [[nodiscard]] std::string envelope() const { return envelope_ + unsplit_; }

  /// How many bytes it holds.
  [[nodiscard]] std::size_t size() const noexcept { return envelope_.size() + unsplit_.size(); }

 private:
  static bool ends_with_items(std::string_view text) {
    text = trimmed(text);
    return text.ends_with(':') && trimmed(text.substr(0, text.size() - 1)).ends_with(R"("items")");
  }

  json_scanner scanner_;
  std::string envelope_;
  std::string unsplit_;
  bool in_items_ = false;
};

}  // namespace tenure::detail::kube
