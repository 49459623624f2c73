#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <tenure/detail/config.hpp>
#include <tenure/kubernetes/cache.hpp>
#include <tenure/kubernetes/detail/cache/cache_state.hpp>
#include <tenure/kubernetes/detail/cache/call_reads.hpp>
#include <tenure/kubernetes/detail/cache/lookup.hpp>
#include <tenure/term.hpp>

namespace tenure::kubernetes {

TENURE_INLINE cache::cache(const cluster& of, cache_options options)
    : state_{std::make_shared<detail::kube::cache_state>(client{of}, of, std::move(options.on_event))} {}

TENURE_INLINE cache::cache(const client& over, cache_options options)
    : state_{std::make_shared<detail::kube::cache_state>(over, std::nullopt, std::move(options.on_event))} {}

TENURE_INLINE std::shared_ptr<detail::kube::call_reads> cache::reads() const {
  return detail::kube::reads_of_thread_v1 != nullptr ? *detail::kube::reads_of_thread_v1 : reads_.lock();
}

TENURE_INLINE void cache::watch(const selection& what) const { state_->watch(what); }

TENURE_INLINE void cache::watch(const selection& what, selection_options how) const {
  state_->watch(what, std::move(how));
}

TENURE_INLINE std::optional<nlohmann::json> cache::get(const resource& kind, const object_key& key) const {
  auto scope = kind;
  if (!key.namespace_name.empty()) scope.namespace_name = key.namespace_name;
  const auto informers = detail::kube::watching(*state_, scope);
  const auto text = to_string(object_key{scope.namespace_name, key.name});
  const auto found = detail::kube::find_in(informers, text);
  if (const auto log = reads()) log->note(kind, text, found ? found->version : store_version{});
  if (found) return std::make_optional<nlohmann::json>(found->unpack());
  if (scope.namespace_name.empty() && informers.front()->object_shape().namespaced) {
    throw std::logic_error{"to get " + in_quotes(key.name) + " of " + informers.front()->name() +
                           ", name its namespace"};
  }
  return std::nullopt;
}

TENURE_INLINE std::vector<nlohmann::json> cache::list(const selection& which) const {
  const detail::kube::label_selector labels{which.label_selector};
  const detail::kube::field_selector fields{which.field_selector};
  const auto prefix = detail::kube::key_prefix(which.kind.namespace_name);
  const auto in_scope = [&](const auto& store) { return store.range(prefix); };
  const auto log = reads();
  if (log) which.field_selector.empty() ? log->note_list(which.kind, labels) : log->note_search(which.kind);
  std::vector<nlohmann::json> objects;
  for (const auto& stored : detail::kube::gather(detail::kube::watching(*state_, which.kind), in_scope)) {
    if (!stored->why_unreadable.empty() || !labels.matches(stored->labels)) continue;
    auto object = stored->unpack();
    if (!fields.matches(object)) continue;
    if (log) log->note(which.kind, stored->key, stored->version);
    objects.push_back(std::move(object));
  }
  return objects;
}

TENURE_INLINE std::vector<nlohmann::json> cache::by_index(const resource& kind, const std::string& index,
                                                          const std::string& value) const {
  auto informers = detail::kube::watching(*state_, kind);
  const auto name = informers.front()->name();
  std::erase_if(informers, [&](const auto* each) { return !each->has_index(index); });
  if (informers.empty()) throw std::logic_error{"no watch of " + name + " has the index " + in_quotes(index)};
  const auto wanted = detail::kube::index_term(index, value);
  const auto prefix = detail::kube::key_prefix(kind.namespace_name);
  const auto in_index = [&](const auto& store) { return store.indexed(wanted, prefix); };
  std::vector<nlohmann::json> objects;
  const auto log = reads();
  if (log) log->note_search(kind);
  for (const auto& stored : detail::kube::gather(informers, in_index)) {
    if (log) log->note(kind, stored->key, stored->version);
    objects.push_back(stored->unpack());
  }
  return objects;
}

TENURE_INLINE std::optional<failure> cache::refresh(const resource& kind, const call_options& call) const {
  detail::kube::watching(*state_, kind);
  return state_->refresh(kind, {}, call).error;
}

TENURE_INLINE void cache::run(const term& during, const ready_signal& ready) const {
  const auto kept = state_;
  kept->run(during.finish_token(), ready, detail::access::state(during)->owners());
}

TENURE_INLINE void cache::run_until(const std::stop_token& stop, const ready_signal& ready) const {
  const auto kept = state_;
  kept->run(stop, ready);
}

}  // namespace tenure::kubernetes
