#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tenure/election/failure.hpp>
#include <tenure/text.hpp>

namespace tenure::detail::kube {

/// Throws `settings_error`.
inline bool parse_switch(const std::string& text, const std::string& flag) {
  if (text != "true" && text != "false")
    throw settings_error{flag + ": " + in_quotes(text) + " is neither true nor false"};
  return text == "true";
}

/// Takes the flags that a program declares out of those that `read_settings` has left, in the same syntax.
class own_flags {
 public:
  own_flags() = default;
  explicit own_flags(std::vector<std::string> arguments) : left_{std::move(arguments)} {}

  /// The last value that `--name` is given. Throws `settings_error`.
  std::optional<std::string> take(const std::string& name, bool is_switch) {
    std::optional<std::string> value;
    for (auto next = left_.begin(); next != left_.end() && *next != "--";) {
      const auto flag = next->substr(0, next->find('='));
      if (flag != "--" + name && flag != '-' + name) {
        ++next;
        continue;
      }
      const bool is_joined = flag.size() < next->size();
      value = is_joined ? next->substr(flag.size() + 1) : "true";
      next = left_.erase(next);
      if (is_joined || is_switch) continue;
      if (next == left_.end() || next->starts_with("--")) throw settings_error{flag + " needs a value"};
      value = *next;
      next = left_.erase(next);
    }
    return value;
  }

  /// The same, and it goes into `help`.
  std::optional<std::string> declare(const std::string& name, bool is_switch, const std::string& about,
                                     const std::string& fallback) {
    help_ += "  --" + name + (is_switch ? "[=false]" : " VALUE") + "\n      " + about +
             (fallback.empty() ? "\n" : " (default " + fallback + ")\n");
    return take(name, is_switch);
  }

  [[nodiscard]] const std::string& help() const noexcept { return help_; }
  [[nodiscard]] const std::vector<std::string>& left() const noexcept { return left_; }

 private:
  std::vector<std::string> left_;
  std::string help_;
};

}  // namespace tenure::detail::kube
