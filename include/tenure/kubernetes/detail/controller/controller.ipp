#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <tenure/detail/config.hpp>
#include <tenure/election/duration_text.hpp>
#include <tenure/kubernetes/controller.hpp>
#include <tenure/kubernetes/detail/controller/controller_core.hpp>
#include <tenure/kubernetes/detail/controller/controller_threads.hpp>

namespace tenure::detail::kube {

/// Throws `settings_error`.
inline kubernetes::controller_options checked(kubernetes::controller_options options) {
  constexpr std::size_t most_workers = 4096;
  if (options.workers == 0 || options.workers > most_workers) {
    throw settings_error{"the number of workers (" + std::to_string(options.workers) + ") must be between 1 and 4096"};
  }
  if (options.resync && *options.resync <= duration::zero()) {
    throw settings_error{"the resync period (" + format_duration(*options.resync) +
                         ") must be longer than 0s; for no resync, unset it"};
  }
  if (options.shards != 0) static_cast<void>(tenure::shards({}, options.shards));  // Throws for a bad count.
  return options;
}

}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

TENURE_INLINE void controller::create(const cache& shared, const selection& own, controller_options options,
                                      std::function<result(request&)> reconcile) {
  core_ = std::make_shared<detail::kube::controller_core>(shared, own, detail::kube::checked(std::move(options)),
                                                          std::move(reconcile));
  core_->subscribe();
  threads_ = std::make_shared<detail::kube::controller_threads>();
}

TENURE_INLINE bool controller::trigger(const object_key& key) const {
  const auto text = detail::kube::key_in(core_->own(), key);
  return text && core_->enqueue({*text}, detail::priority::fresh);
}

TENURE_INLINE std::vector<right> controller::rights() const { return core_->rights(); }

TENURE_INLINE void controller::run(const term& during, const ready_signal& ready) const {
  if (core_->options().shards != 0) {
    throw std::logic_error{"a controller with shards needs a Lease for each: add it to a manager"};
  }
  run_shard(during, 0, ready);
}

TENURE_INLINE void controller::run_shard(const term& during, std::uint32_t index, const ready_signal& ready) const {
  if (!core_->wait_for_cache(during.finish_token())) return;
  const detail::kube::controller_threads::user uses_threads{*threads_, *core_};
  const detail::kube::controller_core::leading leads{*core_, index, during};
  core_->replay_recent(index);
  core_->replay(index, during.finish_token());
  ready();
  while (during.sleep_for(core_->options().resync.value_or(unbounded))) core_->replay(index, during.finish_token());
  during.wait();
}

TENURE_INLINE std::string controller_metrics(const cache& shared) {
  std::vector<detail::controller_figures> all;
  std::set<std::string> names;
  for (const auto& each : detail::kube::cache_access::state_of(shared).controllers()) {
    const auto core = each.lock();
    if (!core) continue;
    auto& name = all.emplace_back(core->figures()).name;
    // Prometheus refuses a whole page on which a series comes twice.
    while (!names.insert(name).second) name += '-' + std::to_string(all.size());
  }
  auto text = detail::controller_metrics_text(all);
  const std::string staleness = "tenure_cache_staleness_seconds";
  text += detail::family_header(staleness, "gauge",
                                "How long ago the cache last knew that it had every change of a selection.");
  for (const auto* each : detail::kube::cache_access::state_of(shared).informers()) {
    using detail::label_value;
    const auto labels = "api_version=" + label_value(each->kind().api_version) +
                        ",resource=" + label_value(each->kind().plural) +
                        ",resource_namespace=" + label_value(each->kind().namespace_name) +
                        ",label_selector=" + label_value(each->which().label_selector) +
                        ",field_selector=" + label_value(each->which().field_selector) +
                        (each->kind().metadata_only ? R"(,metadata_only="true")" : "");
    text += detail::sample_line(staleness, labels, detail::seconds_text(each->staleness()));
  }
  return text;
}

}  // namespace tenure::kubernetes
