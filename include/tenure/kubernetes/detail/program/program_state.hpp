#pragma once

#include <cstdio>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenure/detail/text/split.hpp>
#include <tenure/kubernetes.hpp>
#include <tenure/kubernetes/controller.hpp>
#include <tenure/kubernetes/detail/program/own_flags.hpp>
#include <tenure/kubernetes/events.hpp>
#include <tenure/kubernetes/manifests.hpp>
#include <tenure/kubernetes/object_events.hpp>
#include <tenure/kubernetes/program_options.hpp>
#include <tenure/kubernetes/witness.hpp>
#include <tenure/manager.hpp>
#include <tenure/manager/metrics_registry.hpp>
#include <tenure/manager/probe_server.hpp>
#include <tenure/manager/settings.hpp>
#include <tenure/shutdown_signal.hpp>

namespace tenure::detail::kube {

/// What an `operator_program` has been told, and its four ways to run. It uses only the library's public parts.
class program_state {
 public:
  program_state(std::string name, std::vector<std::string> arguments, kubernetes::program_options options)
      : plan{.name = std::move(name), .memory = options.memory},
        options_{std::move(options)},
        arguments_{std::move(arguments)} {
    if (options_.defaults.resource_name.empty()) options_.defaults.resource_name = plan.name;
    attempt([this] { read_flags(); });
    attempt([this] {
      if (!fault_ && !plan.settings.help && !plan.settings.witness && !prints_) connect();
    });
  }

  /// Keeps the first exception for `run`.
  void attempt(const std::function<void()>& step) {
    try {
      step();
    } catch (...) {
      if (!fault_) fault_ = std::current_exception();
    }
  }

  int run() try {
    if (plan.settings.help)
      return print(options_.about + (options_.about.empty() ? "" : "\n\n") + flags.help() +
                   settings_help(options_.defaults));
    // A mistyped flag may be why the rest has failed.
    if (!flags.left().empty() && are_flags_read_)
      throw settings_error{"the argument " + in_quotes(flags.left().front()) + " is unknown; see --help"};
    // A witness is not given the program's own flags, so it does not matter that the program misses one.
    if (plan.settings.witness && are_flags_read_ && !prints_)
      return kubernetes::witness_from(plan.settings).run(stop_).exit_code();
    if (fault_) std::rethrow_exception(fault_);
    if (prints_) return print(kubernetes::to_yaml(kubernetes::manifests_for(deployed())));
    serve();
    return managing.value().run(stop_).exit_code();
  } catch (const std::exception& error) {
    log_to_stderr{}({.kind = event_kind::error, .message = plan.name + ": " + error.what()});
    return dynamic_cast<const settings_error*>(&error) != nullptr ? exit_codes::usage : exit_codes::failed;
  }

  kubernetes::deployment_plan plan;
  own_flags flags;
  metrics_registry metrics;
  kubernetes::client client = kubernetes::client::unconnected();
  kubernetes::cache cache{client};
  kubernetes::object_events events{client, plan.name};
  std::optional<manager<kubernetes::cluster>> managing;  ///< After all that its runnables use.

 private:
  static int print(const std::string& text) {
    if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0)
      return exit_codes::ok;
    throw std::runtime_error{"cannot write to standard output"};
  }

  void read_flags() {
    std::vector<const char*> words{plan.name.c_str()};
    for (const auto& each : arguments_) words.push_back(each.c_str());
    plan.settings = read_settings(static_cast<int>(words.size()), words.data(), options_.defaults, &plan.arguments);
    flags = own_flags{plan.arguments};
    const auto watched =
        flags.declare("watch-namespaces", false,
                      "Where it works: names with commas between them, or * for all; unless set, its own namespace",
                      options_.namespaces);
    plan.namespace_name =
        flags.declare("namespace", false, "Its own, where its Lease is; unless set, its Pod's or its context's", {})
            .value_or("");
    const auto asks_to_print =
        flags.declare("print-manifests", true,
                      "Print all that deploys it, with these flags, and exit; needs --namespace and --image", {});
    plan.image = flags.declare("image", false, "The image in those manifests", {}).value_or("");
    const auto beats = flags.declare("heartbeats", true, "Turn heartbeats on in those manifests", {});
    are_flags_read_ = true;

    prints_ = asks_to_print && parse_switch(*asks_to_print, "--print-manifests");
    plan.heartbeats = beats && parse_switch(*beats, "--heartbeats");
    watched_ = watched.value_or(options_.namespaces);
    if (prints_ && (plan.image.empty() || plan.namespace_name.empty()))
      throw settings_error{"--print-manifests needs --namespace and --image"};
    if (!prints_ && (beats || !plan.image.empty()))
      throw settings_error{std::string{beats ? "--heartbeats" : "--image"} + " is only for --print-manifests"};
  }

  /// Empty for all.
  [[nodiscard]] std::vector<std::string> namespaces_beside(const std::string& own) const {
    std::vector<std::string> names;
    for (std::string_view rest = watched_; !rest.empty() && watched_ != "*";)
      names.emplace_back(trimmed(take_field(rest, ',')));
    return watched_.empty() ? std::vector{own} : names;
  }

  void connect() {
    const auto& settings = plan.settings;
    const auto cluster = kubernetes::connect(
        {.kubeconfig = settings.kubeconfig, .context = settings.context, .namespace_name = plan.namespace_name});
    client = kubernetes::client{cluster};
    cache = kubernetes::cache{cluster, {.namespaces = namespaces_beside(cluster.default_namespace())}};
    events = kubernetes::object_events{client, plan.name};
    auto options = manager_options_from(settings);
    options.on_event = kubernetes::event_recorder{cluster};
    if (options_.configure) options_.configure(options, cluster);
    managing.emplace(cluster, std::move(options));
    managing->add("cache", cache);
    const auto where =
        watched_ == "*" ? "all namespaces" : in_quotes(watched_.empty() ? cluster.default_namespace() : watched_);
    announcement_ = plan.name + " works in " + where + "; --watch-namespaces changes that";
  }

  void serve() {
    const auto health = [this] { return managing.value().health(); };
    const auto more = [this] { return kubernetes::controller_metrics(cache) + metrics.text(); };
    const placement first{.stage = stage::probes};
    managing.value().add("probes",
                         std::make_shared<probe_server>(plan.settings.health_probe_bind_address, health,
                                                        probe_endpoints{.metrics = false}),
                         first);
    managing.value().add("metrics",
                         std::make_shared<probe_server>(plan.settings.metrics_bind_address, health,
                                                        probe_endpoints{.probes = false, .more_metrics = more}),
                         first);
    log_to_stderr{}({.message = announcement_});
  }

  [[nodiscard]] kubernetes::deployment_plan deployed() const {
    auto whole = plan;
    whole.defaults = options_.defaults;
    whole.namespaces = namespaces_beside(plan.namespace_name);
    for (auto& each : cache.rights()) whole.rights.push_back(std::move(each));
    own_flags passed_on{plan.arguments};
    for (const char* name : {"print-manifests", "heartbeats"}) passed_on.take(name, true);
    for (const char* name : {"namespace", "image"}) passed_on.take(name, false);
    whole.arguments = passed_on.left();
    return whole;
  }

  const std::stop_token stop_ = shutdown_signal();
  kubernetes::program_options options_;
  std::vector<std::string> arguments_;
  std::exception_ptr fault_;
  bool are_flags_read_ = false;
  bool prints_ = false;
  std::string watched_;
  std::string announcement_;
};

}  // namespace tenure::detail::kube
