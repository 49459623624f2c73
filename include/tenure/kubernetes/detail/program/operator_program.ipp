#pragma once

#include <algorithm>
#include <cstdio>
#include <stdexcept>

#include <tenure/detail/config.hpp>
#include <tenure/detail/text/split.hpp>
#include <tenure/election/duration_text.hpp>
#include <tenure/kubernetes/events.hpp>
#include <tenure/kubernetes/operator_program.hpp>
#include <tenure/kubernetes/witness.hpp>
#include <tenure/manager/probe_server.hpp>
#include <tenure/manager/settings.hpp>

namespace tenure::detail::kube {

/// Throws `settings_error`.
inline bool parse_switch(const std::string& text, const std::string& flag) {
  if (text != "true" && text != "false")
    throw settings_error{flag + ": " + in_quotes(text) + " is neither true nor false"};
  return text == "true";
}

/// Takes `--name` out of `left`, in the syntax of `read_settings`, and gives its last value. Throws `settings_error`.
inline std::optional<std::string> take_flag(std::vector<std::string>& left, const std::string& name, bool is_switch) {
  std::optional<std::string> value;
  for (auto next = left.begin(); next != left.end() && *next != "--";) {
    const auto flag = next->substr(0, next->find('='));
    if (flag != "--" + name && flag != '-' + name) {
      ++next;
      continue;
    }
    const bool is_joined = flag.size() < next->size();
    value = is_joined ? next->substr(flag.size() + 1) : "true";
    next = left.erase(next);
    if (is_joined || is_switch) continue;
    if (next == left.end() || next->starts_with("--")) throw settings_error{flag + " needs a value"};
    value = *next;
    next = left.erase(next);
  }
  return value;
}

/// From the value of `--watch-namespaces`. Empty for all.
inline std::vector<std::string> watched_namespaces(const std::string& watched, const std::string& own) {
  std::vector<std::string> names;
  for (std::string_view rest = watched; !rest.empty() && watched != "*";)
    names.emplace_back(trimmed(take_field(rest, ',')));
  return watched.empty() ? std::vector{own} : names;
}

inline int print_or_throw(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0)
    return exit_codes::ok;
  throw std::runtime_error{"cannot write to standard output"};
}

}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

TENURE_INLINE operator_program::operator_program(std::string name, int argc, const char* const* argv,
                                                 program_options options)
    : options_{std::move(options)},
      plan_{.name = std::move(name), .defaults = options_.defaults, .memory = options_.memory} {
  if (plan_.defaults.resource_name.empty()) plan_.defaults.resource_name = plan_.name;
  attempt([&] {
    read_flags(argc, argv);
    if (!plan_.settings.help && !plan_.settings.witness && !prints_) connect();
  });
}

TENURE_INLINE operator_program::~operator_program() = default;

TENURE_INLINE std::string operator_program::text_flag(const std::string& name, const std::string& fallback,
                                                      const std::string& help) {
  auto value = fallback;
  attempt([&] { value = declare(name, false, help, fallback).value_or(fallback); });
  return value;
}

TENURE_INLINE std::uint32_t operator_program::number_flag(const std::string& name, std::uint32_t fallback,
                                                          const std::string& help) {
  const auto text = text_flag(name, std::to_string(fallback), help);
  std::uint32_t number = 0;
  if (detail::parse_number(text, number)) return number;
  refuse("--" + name + ": " + in_quotes(text) + " is not a number from 0 to " + std::to_string(UINT32_MAX));
  return fallback;
}

TENURE_INLINE duration operator_program::duration_flag(const std::string& name, duration fallback,
                                                       const std::string& help) {
  const auto text = text_flag(name, format_duration(fallback), help);
  if (const auto span = parse_duration(text); span && *span >= duration::zero()) return *span;
  refuse("--" + name + ": " + in_quotes(text) + " is not a duration such as 500ms, 15s or 1m30s");
  return fallback;
}

TENURE_INLINE bool operator_program::switch_flag(const std::string& name, bool fallback, const std::string& help) {
  bool is_set = fallback;
  attempt([&] {
    if (const auto text = declare(name, true, help, fallback ? "true" : "false"))
      is_set = detail::kube::parse_switch(*text, "--" + name);
  });
  return is_set;
}

TENURE_INLINE void operator_program::refuse(const std::string& why) {
  attempt([&] { throw settings_error{why}; });
}

TENURE_INLINE int operator_program::run() try {
  if (plan_.settings.help)
    return detail::kube::print_or_throw(options_.about + (options_.about.empty() ? "" : "\n\n") + help_ +
                                        settings_help(plan_.defaults));
  // A mistyped flag may be why the rest has failed.
  if (!undeclared_.empty() && are_flags_read_)
    throw settings_error{"the argument " + in_quotes(undeclared_.front()) + " is unknown; see --help"};
  // A witness is not given the program's own flags, so it does not matter that the program misses one.
  if (plan_.settings.witness && are_flags_read_ && !prints_) return witness_from(plan_.settings).run(stop_).exit_code();
  if (fault_) std::rethrow_exception(fault_);
  if (prints_) return detail::kube::print_or_throw(to_yaml(manifests_for(finished_plan())));
  return serve();
} catch (const std::exception& error) {
  log_to_stderr{}({.kind = event_kind::error, .message = plan_.name + ": " + error.what()});
  return dynamic_cast<const settings_error*>(&error) != nullptr ? exit_codes::usage : exit_codes::failed;
}

TENURE_INLINE void operator_program::attempt(const std::function<void()>& step) {
  try {
    step();
  } catch (...) {
    if (!fault_) fault_ = std::current_exception();
  }
}

TENURE_INLINE std::optional<std::string> operator_program::declare(const std::string& name, bool is_switch,
                                                                   const std::string& help,
                                                                   const std::string& fallback) {
  help_ += "  --" + name + (is_switch ? "[=false]" : " VALUE") + "\n      " + help +
           (fallback.empty() ? "\n" : " (default " + fallback + ")\n");
  return detail::kube::take_flag(undeclared_, name, is_switch);
}

TENURE_INLINE void operator_program::read_flags(int argc, const char* const* argv) {
  std::vector<const char*> words{plan_.name.c_str()};
  words.insert(words.end(), argv + std::min(argc, 1), argv + argc);
  plan_.settings = read_settings(static_cast<int>(words.size()), words.data(), plan_.defaults, &plan_.arguments);
  undeclared_ = plan_.arguments;
  const auto watched =
      declare("watch-namespaces", false,
              "Where it works: names with commas between them, or * for all; unless set, its own namespace",
              options_.namespaces);
  plan_.namespace_name =
      declare("namespace", false, "Its own, where its Lease is; unless set, its Pod's or its context's").value_or("");
  const auto asks_to_print = declare(
      "print-manifests", true, "Print all that deploys it, with these flags, and exit; needs --namespace and --image");
  plan_.image = declare("image", false, "The image in those manifests").value_or("");
  const auto beats = declare("heartbeats", true, "Turn heartbeats on in those manifests");
  are_flags_read_ = true;

  prints_ = asks_to_print && detail::kube::parse_switch(*asks_to_print, "--print-manifests");
  plan_.heartbeats = beats && detail::kube::parse_switch(*beats, "--heartbeats");
  options_.namespaces = watched.value_or(options_.namespaces);
  if (prints_ && (plan_.image.empty() || plan_.namespace_name.empty()))
    throw settings_error{"--print-manifests needs --namespace and --image"};
  if (!prints_ && (beats || !plan_.image.empty()))
    throw settings_error{std::string{beats ? "--heartbeats" : "--image"} + " is only for --print-manifests"};
}

TENURE_INLINE void operator_program::connect() {
  const auto& settings = plan_.settings;
  const auto& watched = options_.namespaces;
  const auto connected = kubernetes::connect(
      {.kubeconfig = settings.kubeconfig, .context = settings.context, .namespace_name = plan_.namespace_name});
  const auto& own = connected.default_namespace();
  client_ = kubernetes::client{connected};
  cache_ = kubernetes::cache{connected, {.namespaces = detail::kube::watched_namespaces(watched, own)}};
  events_ = object_events{client_, plan_.name};
  auto managed = manager_options_from(settings);
  managed.on_event = event_recorder{connected};
  if (options_.configure) options_.configure(managed, connected);
  manager_.emplace(connected, std::move(managed)).add("cache", cache_);
  const auto where = watched == "*" ? "all namespaces" : in_quotes(watched.empty() ? own : watched);
  announcement_ = plan_.name + " works in " + where + "; --watch-namespaces changes that";
}

TENURE_INLINE void operator_program::add_controller(const std::string& plural, const controller& one,
                                                    const controller_options& options) {
  for (auto& each : one.rights()) allow(std::move(each));
  if (options.shards > 0) plan_.leases.emplace_back();
  if (manager_) manager_->add(options.name.empty() ? plural : options.name, one);
}

TENURE_INLINE void operator_program::add_definition(const nlohmann::json& crd) {
  if (std::ranges::count(plan_.definitions, crd) == 0) plan_.definitions.push_back(crd);
}

TENURE_INLINE deployment_plan operator_program::finished_plan() const {
  auto whole = plan_;
  whole.namespaces = detail::kube::watched_namespaces(options_.namespaces, plan_.namespace_name);
  for (auto& each : cache_.rights()) whole.rights.push_back(std::move(each));
  for (const char* name : {"print-manifests", "heartbeats"}) detail::kube::take_flag(whole.arguments, name, true);
  for (const char* name : {"namespace", "image"}) detail::kube::take_flag(whole.arguments, name, false);
  return whole;
}

TENURE_INLINE int operator_program::serve() {
  auto& running = manager_.value();
  const auto health = [&running] { return running.health(); };
  const auto add_server = [&](const char* name, const std::string& address, const probe_endpoints& endpoints) {
    const auto server = std::make_shared<probe_server>(address, health, endpoints);
    if (server->port() != 0) running.add(name, server, {.stage = stage::probes});
  };
  const auto more = [this] { return controller_metrics(cache_) + metrics_.text(); };
  add_server("probes", plan_.settings.health_probe_bind_address, {.metrics = false});
  add_server("metrics", plan_.settings.metrics_bind_address, {.probes = false, .more_metrics = more});
  log_to_stderr{}({.message = announcement_});
  return running.run(stop_).exit_code();
}

}  // namespace tenure::kubernetes
