#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tenure/election/time.hpp>

#include "common/timing_flags.hpp"

namespace cli {

/// A flag as `--help` shows it.
struct flag {
  std::string names;  ///< Such as `-q,--quiet`. A name without dashes is a positional argument.
  std::string value;  ///< What stands for its value, such as `FILE`.
  std::string help;
  bool required = false;

  /// An empty value is most often an unset variable, which must not choose another lock or drop some state.
  bool may_be_empty = false;
};

/// `Target` is a `Value`, or an optional one.
template <class Target, class Value>
concept place_for = std::same_as<Target, Value> || std::same_as<Target, std::optional<Value>>;

/// One verb's arguments. The verb adds its flags, calls `parse`, and then finds the values in the variables that it
/// named. This keeps CLI11, which is slow to compile, in one unit.
class command_line {
 public:
  command_line(std::string_view verb, std::string_view summary, std::vector<std::string> arguments);
  command_line(const command_line&) = delete;
  command_line& operator=(const command_line&) = delete;
  ~command_line();

  /// `read` refuses a value by throwing `tenure::settings_error`, and the flag's name is put before its message.
  void add(const flag& about, std::function<void(const std::string&)> read);

  template <place_for<std::string> Target>
  void add_text(const flag& about, Target& target) {
    add(about, [&target](const std::string& text) { target = text; });
  }

  /// As Go writes it, and not negative.
  template <place_for<tenure::duration> Target>
  void add_duration(const std::string& names, const std::string& help, Target& target) {
    add({names, "DURATION", help}, [&target](const std::string& text) { target = common::to_duration(text); });
  }

  /// The value is a list with commas between its items.
  void add_list(const flag& about, std::vector<std::string>& target);

  void add_number(const flag& about, std::size_t& target);
  void add_switch(const std::string& names, const std::string& help, bool& target);

  /// What follows `--` goes to `target`, whatever it looks like.
  void add_command(std::vector<std::string>& target);

  /// Lets a variable stand in for each flag that is not given: `prefix`, and the flag's name in capitals with
  /// underscores. An empty one is ignored. `parse` removes them all from the environment, so that no child heeds them.
  void take_variables(std::string prefix);

  /// Adds `--log-format`, which every verb takes. Throws `tenure::settings_error`. On `--help` it prints the flags and
  /// then `footer`, and the verb goes no further.
  void parse(std::string_view footer);

 private:
  struct parser;
  std::unique_ptr<parser> parser_;
};

/// Reads a flag that takes `text` or `json`. Throws `tenure::settings_error`.
[[nodiscard]] bool names_json(const std::string& text);

/// A row in the table of verbs.
struct verb {
  std::string_view name;
  std::string_view summary;
  int (*perform)(command_line&);  ///< Gives the exit code, or throws `tenure::settings_error`.
};

/// Performs the verb that `arguments` begin with, or answers `--help` or `--version`. Gives the exit code.
int dispatch(std::span<const verb> verbs, std::string_view footer, const std::vector<std::string>& arguments);

}  // namespace cli
