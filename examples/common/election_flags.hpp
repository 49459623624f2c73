#pragma once

#include <string>

#include <CLI/CLI.hpp>

#include "common/timing_flags.hpp"

namespace common {

inline CLI::Option* add_flag(CLI::App& app, const value_flag& flag) {
  const auto read = [flag](const std::string& text) {
    try {
      flag.read(text);
    } catch (const tenure::settings_error& refused) {
      throw CLI::ValidationError{flag.name, refused.what()};
    }
  };
  return app.add_option_function<std::string>(flag.name, read, flag.help)->type_name(flag.value);
}

/// Adds a flag that takes a duration as Go writes it. `Target` is a duration or an optional one.
template <class Target>
CLI::Option* add_duration(CLI::App& app, const std::string& name, Target& target, const std::string& help) {
  return add_flag(app, {name, "DURATION", help, [&target](const std::string& text) { target = to_duration(text); }});
}

/// The flags that all of the project's programs take. It must outlive the parse.
struct election_flags : timing_flags {
  std::string kubeconfig;
  std::string context;
  std::string namespace_name;

  void add_to(CLI::App& app) {
    app.add_option("--kubeconfig", kubeconfig, "Default: $KUBECONFIG, the pod's account, then ~/.kube/config")
        ->type_name("FILE");
    app.add_option("--context", context, "The kubeconfig context")->type_name("NAME");
    app.add_option("--namespace", namespace_name, "Default: the context's or the pod's")->type_name("NAME");
    for (const auto& each : flags()) add_flag(app, each);
  }
};

}  // namespace common
