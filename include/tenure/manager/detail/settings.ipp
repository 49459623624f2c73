#pragma once

// The core's compiled unit must build without these two libraries, so there it leaves the settings out.
#if !defined(TENURE_SEPARATE_COMPILATION) || (__has_include(<nlohmann/json.hpp>) && __has_include(<boost/hana.hpp>))

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include <tenure/detail/config.hpp>
#include <tenure/detail/os/read.hpp>
#include <tenure/detail/text/split.hpp>
#include <tenure/manager/detail/setting_text.hpp>
#include <tenure/manager/settings.hpp>
#include <tenure/text.hpp>

namespace tenure {
namespace detail {

inline nlohmann::json parse_settings(std::string_view text, const std::string& source) {
  // The parser would take a NUL for the end.
  if (text.find('\0') != std::string_view::npos) throw settings_error{source + " is not UTF-8 text; save it as UTF-8"};
  std::set<std::string> keys;
  const auto check = [&](int depth, nlohmann::json::parse_event_t kind, const nlohmann::json& part) {
    if (depth == 1 && kind == nlohmann::json::parse_event_t::key && !keys.insert(part.get<std::string>()).second) {
      throw settings_error{source + " has the key " + in_quotes(part.get<std::string>()) + " twice"};
    }
    return depth <= 1;  // Nothing deeper is wanted.
  };
  try {
    auto document = nlohmann::json::parse(text, check, true, true);
    if (document.is_object()) return document;
  } catch (const nlohmann::json::exception& fault) {
    throw settings_error{source + " is not JSON: " + printable(std::string_view{fault.what()}.substr(0, 300))};
  }
  throw settings_error{source + " must hold one JSON object"};
}

inline std::string read_settings_file(const std::string& path, const std::string& source) {
  constexpr std::size_t longest = 1U << 20U;
  std::string text;
  const int error = read_file(path, text, longest);
  if (error == EFBIG) throw settings_error{source + " is larger than 1 MiB"};
  if (error != 0) throw settings_error{source + " cannot be read: " + std::generic_category().message(error)};
  return text;
}

/// Flags as Go reads them: one dash or two, `=value` or the next argument, and a bare switch is true.
/// Gives the arguments that are not ours.
inline std::vector<std::string> apply_flags(operator_settings& into, std::string& config,
                                            const std::vector<std::string>& arguments) {
  std::vector<std::string> others;
  auto next = arguments.begin();
  while (next != arguments.end() && *next != "--") {
    const std::string& argument = *next++;
    const auto equals = argument.find('=');
    const auto flag = argument.substr(0, equals);
    const auto name = flag.starts_with('-') ? flag.substr(flag.starts_with("--") ? 2 : 1) : std::string{};
    const auto value = [&](bool is_switch) -> std::string {
      if (equals != std::string::npos) return argument.substr(equals + 1);
      const bool followed = next != arguments.end() && !next->starts_with("--");
      if (is_switch && followed && (*next == "true" || *next == "false")) {
        const auto joined = flag + '=' + *next;
        throw settings_error{"a switch takes its value after an equals sign; write " + joined};
      }
      if (!is_switch && !followed) throw settings_error{flag + " needs a value"};
      return is_switch ? "true" : *next++;
    };
    if (name == "help" || name == "h") {
      into.help = true;
    } else if (name == "config") {
      config = value(false);
    } else if (!with_setting(name, [&](const auto& what) { assign(what, into, value(is_switch(what)), flag); })) {
      others.push_back(argument);
    }
  }
  others.insert(others.end(), next, arguments.end());
  return others;
}

/// A flag's or a variable's name, spelt as the settings are.
inline std::string as_setting_name(std::string_view name) {
  auto plain = lower_case(name);
  std::ranges::replace(plain, '_', '-');
  return plain;
}

/// An unknown flag may be the program's own, unless it begins like the election's.
inline void refuse_mistyped_flag(std::string_view argument) {
  const auto flag = argument.substr(0, argument.find('='));
  if (!flag.starts_with('-')) return;
  const auto name = as_setting_name(flag.substr(flag.starts_with("--") ? 2 : 1));
  if (!name.starts_with("leader-elect")) return;
  throw settings_error{in_quotes(flag) + ": there is no such setting; the nearest is --" + nearest_setting(name)};
}

/// An unknown variable may be one that Kubernetes has made from a Service's name, unless it is close to a setting.
inline void refuse_mistyped_variable(const std::string& variable) {
  const auto name = as_setting_name(variable.substr(variable.find('_') + 1));
  const auto nearest = nearest_setting(name);
  if (!name.starts_with("leader-elect") && edit_distance(name, nearest) > 2) return;
  throw settings_error{printable(variable) + ": there is no such setting; the nearest is " + variable_for(nearest)};
}

}  // namespace detail

TENURE_INLINE operator_settings with_json(operator_settings settings, std::string_view text,
                                          const std::string& source) {
  const auto document = detail::parse_settings(text, source);
  if (const auto version = document.find("version"); version != document.end() && *version != 1) {
    throw settings_error{source + R"(, key "version": this program reads only version 1, written without quotes)"};
  }
  for (const auto& entry : document.items()) {
    const auto& value = entry.value();
    const auto where = source + ", key " + in_quotes(entry.key());
    const auto read = [&](const auto& what) {
      if (value.is_string()) return detail::assign(what, settings, value.template get<std::string>(), where);
      if (value.is_boolean() && is_switch(what)) return detail::assign(what, settings, value.dump(), where);
      if (value.is_null()) return;
      throw settings_error{where + ": expected " + (is_switch(what) ? "true or false" : "text in quotes") +
                           ", and found a JSON " + value.type_name()};
    };
    if (entry.key() != "version" && !detail::with_setting(entry.key(), read)) {
      throw settings_error{where + ": there is no such setting"};
    }
  }
  return settings;
}

TENURE_INLINE operator_settings with_environment(operator_settings settings, const char* const* environment) {
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    const std::string_view entry = *environment;
    const std::string variable{entry.substr(0, entry.find('='))};
    if (!variable.starts_with("TENURE_") || entry.size() <= variable.size() + 1) continue;
    const auto read = [&](const auto& what) { assign(what, settings, entry.substr(variable.size() + 1), variable); };
    if (!detail::with_setting(variable, read, detail::variable_for)) detail::refuse_mistyped_variable(variable);
  }
  return settings;
}

TENURE_INLINE operator_settings read_settings(int argc, const char* const* argv, operator_settings defaults,
                                              std::vector<std::string>* others) {
  const std::vector<std::string> arguments(argv + (argc > 0 ? 1 : 0), argv + argc);
  const char* const named = std::getenv("TENURE_CONFIG");
  std::string config = named != nullptr ? named : "";
  auto flags_alone = defaults;
  auto unknown = detail::apply_flags(flags_alone, config, arguments);
  if (flags_alone.help) return flags_alone;
  if (others == nullptr && !unknown.empty()) {
    throw settings_error{"the argument " + in_quotes(unknown.front()) + " is unknown; see --help"};
  }
  if (!config.empty()) {
    const auto source = "the settings file " + in_quotes(config);
    defaults = with_json(std::move(defaults), detail::read_settings_file(config, source), source);
  }
  auto settings = with_environment(std::move(defaults));
  detail::apply_flags(settings, config, arguments);
  if (settings.log_format) set_log_format(*settings.log_format);
  std::for_each(unknown.begin(), std::ranges::find(unknown, "--"), detail::refuse_mistyped_flag);
  if (others != nullptr) *others = std::move(unknown);
  return settings;
}

TENURE_INLINE std::vector<std::string> to_flags(const operator_settings& settings, const operator_settings& defaults) {
  std::vector<std::string> flags;
  boost::hana::for_each(detail::all_settings, [&](const auto& what) {
    if (settings.*what.member == defaults.*what.member) return;
    flags.push_back(std::string{"--"} + what.name + '=' + detail::value_text(settings.*what.member));
  });
  return flags;
}

TENURE_INLINE std::string settings_help(const operator_settings& defaults) {
  std::string text = "  --config VALUE  [TENURE_CONFIG]\n      A JSON file whose keys are these flags' names\n";
  boost::hana::for_each(detail::all_settings, [&](const auto& what) {
    const auto value = printable(detail::value_text(defaults.*what.member));
    text += std::string{"  --"} + what.name + (is_switch(what) ? "[=false]" : " VALUE");
    text += "  [" + detail::variable_for(what.name) + "]\n      " + what.help;
    text += value.empty() ? "\n" : " (default " + value + ")\n";
  });
  return text;
}

}  // namespace tenure

#endif
