#pragma once

// The core's compiled unit must build without nlohmann_json, so there it leaves the settings out.
#if !defined(TENURE_SEPARATE_COMPILATION) || __has_include(<nlohmann/json.hpp>)

#include <algorithm>
#include <array>
#include <cerrno>
#include <concepts>
#include <cstdlib>
#include <numeric>
#include <set>
#include <system_error>
#include <utility>
#include <variant>

#include <nlohmann/json.hpp>

#include <tenure/detail/config.hpp>
#include <tenure/detail/os/read.hpp>
#include <tenure/detail/text/split.hpp>
#include <tenure/manager/settings.hpp>
#include <tenure/text.hpp>

namespace tenure {
namespace detail {

/// One member of `operator_settings`, to and from text. `source` names where the text came from, for the error.
struct setting {
  template <class... Values>
  using member_of = std::variant<Values operator_settings::*...>;

  const char* name;  ///< The flag and the JSON key. The environment variable is made from it.
  member_of<std::string, bool, std::optional<log_format>, duration, std::optional<duration>> member;
  const char* help;
  bool may_be_none = false;  ///< `none` means `unbounded`.

  [[nodiscard]] bool is_switch() const { return std::holds_alternative<bool operator_settings::*>(member); }

  [[nodiscard]] std::string variable() const {
    std::string text = "TENURE_";
    for (const char c : std::string_view{name}) text += c == '-' ? '_' : static_cast<char>(c - 'a' + 'A');
    return text;
  }

  void assign(operator_settings& into, std::string_view text, const std::string& source) const {
    const auto fault = std::visit([&](auto which) { return parse(text, into.*which); }, member);
    if (!fault.empty()) throw settings_error{source + ": " + in_quotes(text) + ' ' + fault};
  }

  [[nodiscard]] std::string text_in(const operator_settings& settings) const {
    return std::visit([&](auto which) { return format(settings.*which); }, member);
  }

 private:
  // Each `parse` gives what is wrong with the text, or nothing.

  /// A NUL would cut a path or an address short.
  static std::string parse(std::string_view text, std::string& value) {
    value = text;
    return text.find('\0') == std::string_view::npos ? "" : "has a NUL";
  }

  /// The spellings are Go's.
  static std::string parse(std::string_view text, bool& value) {
    constexpr std::array<std::string_view, 6> yes{"true", "True", "TRUE", "t", "T", "1"};
    constexpr std::array<std::string_view, 6> no{"false", "False", "FALSE", "f", "F", "0"};
    value = std::ranges::count(yes, text) != 0;
    return value || std::ranges::count(no, text) != 0 ? "" : "is neither true nor false";
  }

  static std::string parse(std::string_view text, std::optional<log_format>& value) {
    value = text == "json" ? log_format::json : log_format::text;
    return text == format(value) ? "" : "is neither text nor json";
  }

  template <std::convertible_to<std::optional<duration>> Duration>
  std::string parse(std::string_view text, Duration& value) const {
    const auto span = may_be_none && text == "none" ? unbounded : parse_duration(text);
    if (!span || *span < duration::zero()) {
      return std::string{"is not a duration such as 500ms, 15s or 1m30s"} + (may_be_none ? ", nor none" : "");
    }
    value = *span;
    return {};
  }

  static std::string format(const std::string& value) { return value; }
  static std::string format(bool value) { return value ? "true" : "false"; }
  static std::string format(std::optional<log_format> value) { return value == log_format::json ? "json" : "text"; }
  static std::string format(std::optional<duration> value) {
    return !value ? "" : *value == unbounded ? "none" : format_duration(*value);
  }
};

/// The one description, from which flags, environment, JSON and help all follow.
inline constexpr auto all_settings = [] {
  using s = operator_settings;
  return std::to_array<setting>({
      {"leader-elect", &s::leader_elect, "Hold elections; false runs all leader work without a Lease"},
      {"leader-elect-resource-name", &s::resource_name, "The manager's Lease"},
      {"leader-elect-resource-namespace", &s::resource_namespace, "Of the Leases; else the pod's or context's"},
      {"leader-elect-identity", &s::identity, "This replica's name in a Lease; else <hostname>_<uuid>"},
      {"leader-elect-preset", &s::preset, "Timings: standard (15s, 10s, 2s), tolerant or single-node"},
      {"leader-elect-lease-duration", &s::lease_duration, "How long standbys wait; the next two scale with it"},
      {"leader-elect-renew-deadline", &s::renew_deadline, "How long a term lasts without a renewal"},
      {"leader-elect-retry-period", &s::retry_period, "The time between renewals"},
      {"leader-elect-rejoin", &s::rejoin, "After a loss, campaign again instead of exiting"},
      {"grace-period", &s::grace_period, "How long the whole stop may take, or none", true},
      {"shutdown-delay", &s::shutdown_delay, "How long servers go on after readiness has begun to fail"},
      {"ready-timeout", &s::ready_timeout, "How long each stage may take to become ready, or none", true},
      {"health-probe-bind-address", &s::health_probe_bind_address, "For /healthz, /readyz and /leader, or 0"},
      {"metrics-bind-address", &s::metrics_bind_address, "For /metrics, or 0"},
      {"kubeconfig", &s::kubeconfig, "Else $KUBECONFIG, the pod's account, then ~/.kube/config"},
      {"context", &s::context, "The kubeconfig's context"},
      {"leader-elect-resume-file", &s::resume_file, "Where terms are noted, for a restart or a witness"},
      {"leader-elect-trust-volume", &s::trust_volume, "Vouch for the resume file's volume, though it is shared"},
      {"leader-elect-witness", &s::witness, "Do no work: release the terms of the file's leader when it dies"},
      {"leader-elect-witness-delay", &s::witness_delay, "From a death to the release; a leader then resumes none"},
      {"leader-elect-log-format", &s::log_format, "Of all that Tenure logs to stderr: text or json"},
      {"leader-elect-heartbeat-address", &s::heartbeat_address, "This replica's IP:PORT; turns heartbeats on"},
      {"leader-elect-heartbeat-timeout", &s::heartbeat_timeout, "How long a deputy waits for a silent leader"},
  });
}();

/// Null if there is none.
inline const setting* find_setting(std::string_view name) {
  const auto found = std::ranges::find(all_settings, name, &setting::name);
  return found != all_settings.end() ? &*found : nullptr;
}

/// How many characters must be inserted, removed or changed to turn `from` into `to`.
inline std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> costs(to.size() + 1);  // From the part of `from` so far, to each beginning of `to`.
  std::iota(costs.begin(), costs.end(), std::size_t{0});
  for (const char next : from) {
    std::size_t diagonal = costs[0]++;
    for (std::size_t i = 1; i < costs.size(); ++i) {
      const std::size_t by_change = diagonal + (next == to[i - 1] ? 0 : 1);
      diagonal = costs[i];
      costs[i] = std::min({by_change, costs[i] + 1, costs[i - 1] + 1});
    }
  }
  return costs.back();
}

inline setting nearest_setting(std::string_view name) {
  return std::ranges::min(all_settings, {}, [&](const setting& each) {
    return std::pair{edit_distance(name, each.name), std::string_view{each.name}};
  });
}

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
    } else if (const auto* const known = find_setting(name)) {
      known->assign(into, value(known->is_switch()), flag);
    } else {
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
  throw settings_error{in_quotes(flag) + ": there is no such setting; the nearest is --" + nearest_setting(name).name};
}

/// An unknown variable may be one that Kubernetes has made from a Service's name, unless it is close to a setting.
inline void refuse_mistyped_variable(const std::string& variable) {
  const auto name = as_setting_name(variable.substr(variable.find('_') + 1));
  const auto nearest = nearest_setting(name);
  if (!name.starts_with("leader-elect") && edit_distance(name, nearest.name) > 2) return;
  throw settings_error{printable(variable) + ": there is no such setting; the nearest is " + nearest.variable()};
}

}  // namespace detail

TENURE_INLINE operator_settings with_json(operator_settings settings, std::string_view text,
                                          const std::string& source) {
  const auto document = detail::parse_settings(text, source);
  if (const auto version = document.find("version"); version != document.end() && *version != 1) {
    throw settings_error{source + R"(, key "version": this program reads only version 1, written without quotes)"};
  }
  for (const auto& [key, value] : document.items()) {
    if (key == "version") continue;
    const auto where = source + ", key " + in_quotes(key);
    const auto* const known = detail::find_setting(key);
    if (known == nullptr) throw settings_error{where + ": there is no such setting"};
    if (value.is_string() || (value.is_boolean() && known->is_switch())) {
      known->assign(settings, value.is_string() ? value.get<std::string>() : value.dump(), where);
    } else if (!value.is_null()) {
      throw settings_error{where + ": expected " + (known->is_switch() ? "true or false" : "text in quotes") +
                           ", and found a JSON " + value.type_name()};
    }
  }
  return settings;
}

TENURE_INLINE operator_settings with_environment(operator_settings settings, const char* const* environment) {
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    const std::string_view entry = *environment;
    const std::string variable{entry.substr(0, entry.find('='))};
    if (!variable.starts_with("TENURE_") || entry.size() <= variable.size() + 1) continue;
    const auto known = std::ranges::find(detail::all_settings, variable, &detail::setting::variable);
    if (known != detail::all_settings.end()) {
      known->assign(settings, entry.substr(variable.size() + 1), variable);
    } else {
      detail::refuse_mistyped_variable(variable);
    }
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
  for (const auto& each : detail::all_settings) {
    if (std::visit([&](auto which) { return settings.*which == defaults.*which; }, each.member)) continue;
    flags.push_back(std::string{"--"} + each.name + '=' + each.text_in(settings));
  }
  return flags;
}

TENURE_INLINE std::string settings_help(const operator_settings& defaults) {
  std::string text = "  --config VALUE  [TENURE_CONFIG]\n      A JSON file whose keys are these flags' names\n";
  for (const auto& each : detail::all_settings) {
    const auto value = printable(each.text_in(defaults));
    text += std::string{"  --"} + each.name + (each.is_switch() ? "[=false]" : " VALUE");
    text += "  [" + each.variable() + "]\n      " + each.help;
    text += value.empty() ? "\n" : " (default " + value + ")\n";
  }
  return text;
}

}  // namespace tenure

#endif
