#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <tenure/detail/config.hpp>
#include <tenure/election/duration_text.hpp>
#include <tenure/kubernetes/detail/program/program_state.hpp>
#include <tenure/kubernetes/operator_program.hpp>

namespace tenure::kubernetes {

TENURE_INLINE operator_program::operator_program(std::string name, int argc, const char* const* argv,
                                                 program_options options)
    : state_{std::make_unique<detail::kube::program_state>(
          std::move(name), std::vector<std::string>(argv + std::min(argc, 1), argv + argc), std::move(options))} {}

TENURE_INLINE operator_program::~operator_program() = default;

TENURE_INLINE std::string operator_program::text_flag(const std::string& name, const std::string& help,
                                                      const std::string& fallback) {
  auto value = fallback;
  attempt([&] { value = state_->flags.declare(name, false, help, fallback).value_or(fallback); });
  return value;
}

TENURE_INLINE std::uint32_t operator_program::number_flag(const std::string& name, const std::string& help,
                                                          std::uint32_t fallback) {
  const auto text = text_flag(name, help, std::to_string(fallback));
  std::uint32_t number = 0;
  if (detail::parse_number(text, number)) return number;
  refuse("--" + name + ": " + in_quotes(text) + " is not a number from 0 to " + std::to_string(UINT32_MAX));
  return fallback;
}

TENURE_INLINE duration operator_program::duration_flag(const std::string& name, const std::string& help,
                                                       duration fallback) {
  const auto text = text_flag(name, help, format_duration(fallback));
  if (const auto span = parse_duration(text); span && *span >= duration::zero()) return *span;
  refuse("--" + name + ": " + in_quotes(text) + " is not a duration such as 500ms, 15s or 1m30s");
  return fallback;
}

TENURE_INLINE bool operator_program::switch_flag(const std::string& name, const std::string& help, bool fallback) {
  bool is_set = fallback;
  attempt([&] {
    if (const auto text = state_->flags.declare(name, true, help, fallback ? "true" : "false"))
      is_set = detail::kube::parse_switch(*text, "--" + name);
  });
  return is_set;
}

TENURE_INLINE void operator_program::refuse(const std::string& why) {
  attempt([&] { throw settings_error{why}; });
}

TENURE_INLINE void operator_program::attempt(const std::function<void()>& step) { state_->attempt(step); }

TENURE_INLINE void operator_program::add_controller(const std::string& plural, const controller& one,
                                                    const controller_options& options) {
  for (auto& each : one.rights()) allow(std::move(each));
  if (options.shards > 0) state_->plan.leases.emplace_back();
  if (state_->managing) state_->managing->add(options.name.empty() ? plural : options.name, one);
}

TENURE_INLINE void operator_program::allow_leases_of(const placement& where) {
  if (!where.shard && where.lease.name.empty()) return;
  state_->plan.leases.push_back({where.lease.namespace_name, where.shard ? "" : where.lease.name});
}

TENURE_INLINE void operator_program::add_definition(const nlohmann::json& crd) {
  auto& all = state_->plan.definitions;
  if (std::ranges::count(all, crd) == 0) all.push_back(crd);
}

TENURE_INLINE manager<cluster>* operator_program::manager_if_any() const noexcept {
  return state_->managing ? &*state_->managing : nullptr;
}

TENURE_INLINE void operator_program::allow(right more) { state_->plan.rights.push_back(std::move(more)); }
TENURE_INLINE const cache& operator_program::cache() const noexcept { return state_->cache; }
TENURE_INLINE const client& operator_program::client() const noexcept { return state_->client; }
TENURE_INLINE const object_events& operator_program::events() const noexcept { return state_->events; }
TENURE_INLINE const metrics_registry& operator_program::metrics() const noexcept { return state_->metrics; }
TENURE_INLINE const operator_settings& operator_program::settings() const noexcept { return state_->plan.settings; }
TENURE_INLINE int operator_program::run() { return state_->run(); }

}  // namespace tenure::kubernetes
