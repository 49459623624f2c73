#pragma once

// Reads `operator_settings` from flags, the environment and JSON. Needs nlohmann_json.
// Each function throws `settings_error`, which names the flag, variable or key.

#include <unistd.h>

#include <string>
#include <string_view>
#include <vector>

#include <tenure/log.hpp>
#include <tenure/manager/operator_settings.hpp>

namespace tenure {

/// `settings`, changed by a JSON object whose keys are the flags' names. Comments and a byte order mark are allowed,
/// and `null` changes nothing. `source` begins each error.
[[nodiscard]] operator_settings with_json(operator_settings settings, std::string_view text,
                                          const std::string& source = "the settings");

/// `settings`, changed by variables such as `TENURE_GRACE_PERIOD`. An empty one changes nothing. An unknown one is an
/// error only if it looks like a mistyped setting, since Kubernetes makes variables from the names of Services.
[[nodiscard]] operator_settings with_environment(operator_settings settings, const char* const* environment = environ);

/// `defaults`, changed by the file that `--config` or `TENURE_CONFIG` names, then the environment, then the flags.
/// An unknown argument is an error, unless `others` is there to receive it, in order, for a parser of your own.
/// Even then, one that begins with `--leader-elect` is an error. A log format takes effect at once, through
/// `set_log_format`.
[[nodiscard]] operator_settings read_settings(int argc, const char* const* argv, operator_settings defaults = {},
                                              std::vector<std::string>* others = nullptr);

/// The flags that make `settings` of `defaults`.
[[nodiscard]] std::vector<std::string> to_flags(const operator_settings& settings,
                                                const operator_settings& defaults = {});

/// Every flag, with its variable, its meaning and its value in `defaults`.
[[nodiscard]] std::string settings_help(const operator_settings& defaults = {});

}  // namespace tenure

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/manager/detail/settings.ipp>
#endif
