#pragma once

#include <algorithm>

#include <tenure/detail/config.hpp>
#include <tenure/kubernetes/cache.hpp>
#include <tenure/kubernetes/detail/cache/cache_state.hpp>
#include <tenure/kubernetes/detail/cache/call_reads.hpp>
#include <tenure/term.hpp>

namespace tenure::kubernetes {

TENURE_INLINE cache::cache(const cluster& of, cache_options options)
    : state_{std::make_shared<detail::kube::cache_state>(client{of}, of, options.namespaces,
                                                         std::move(options.on_event))} {}

TENURE_INLINE cache::cache(const client& over, cache_options options)
    : state_{std::make_shared<detail::kube::cache_state>(over, std::nullopt, options.namespaces,
                                                         std::move(options.on_event))} {}

TENURE_INLINE std::shared_ptr<detail::kube::call_reads> cache::reads() const {
  return detail::kube::reads_of_thread_v1 != nullptr ? *detail::kube::reads_of_thread_v1 : reads_.lock();
}

TENURE_INLINE void cache::watch(const selection& what) const { state_->watch(what); }

TENURE_INLINE void cache::watch(const selection& what, selection_options how) const {
  state_->watch(what, std::optional{std::move(how)});
}

TENURE_INLINE cache::stored cache::find(const resource& kind, const object_key& key) const {
  auto scope = kind;
  if (!key.namespace_name.empty()) scope.namespace_name = key.namespace_name;
  const auto informers = detail::kube::watching(*state_, scope);
  const auto text = to_string(object_key{scope.namespace_name, key.name});
  auto found = detail::kube::find_in(informers, text);
  if (const auto log = reads()) log->note(kind, text, found ? found->version : store_version{});
  if (!found && scope.namespace_name.empty() &&
      std::ranges::any_of(informers, [](const auto* it) { return it->object_shape().namespaced; })) {
    throw std::logic_error{"to get " + in_quotes(key.name) + " of " + informers.front()->name() +
                           ", name its namespace"};
  }
  return found;
}

TENURE_INLINE std::vector<cache::stored> cache::select(const selection& which) const {
  const detail::kube::label_selector labels{which.label_selector};
  const detail::kube::field_selector fields{which.field_selector};
  const auto prefix = detail::kube::key_prefix(which.kind.namespace_name);
  const auto candidates = [&](const auto& store) { return store.candidates(labels, prefix); };
  for (const auto& each : fields.requirements()) {
    if (!which.kind.metadata_only || each.path.starts_with("metadata.")) continue;
    throw settings_error{"the cache has only metadata here, and so cannot pick by " + in_quotes(each.path)};
  }
  const auto informers = detail::kube::watching(*state_, which.kind);
  auto found = detail::kube::newest_of(informers, detail::kube::gather(informers, candidates));
  const bool has_labels = !which.label_selector.empty();
  std::erase_if(found, [&](const stored& it) {
    return !it->why_unreadable.empty() || (has_labels && !labels.matches(it->metadata()["labels"])) ||
           !fields.matches(it->value());
  });
  if (const auto log = reads()) {
    which.field_selector.empty() ? log->note_list(which.kind, labels) : log->note_search(which.kind);
    log->note_all(which.kind, found);
  }
  return found;
}

TENURE_INLINE std::vector<cache::stored> cache::look_up(const resource& kind, const std::string& index,
                                                        const std::string& value) const {
  auto informers = detail::kube::watching(*state_, kind);
  const auto name = informers.front()->name();
  std::erase_if(informers, [&](const auto* each) { return !each->has_index(index); });
  if (informers.empty()) throw std::logic_error{"no watch of " + name + " has the index " + in_quotes(index)};

  const auto wanted = detail::kube::index_term(index, value);
  const auto prefix = detail::kube::key_prefix(kind.namespace_name);
  auto found = detail::kube::gather(informers, [&](const auto& store) { return store.indexed(wanted, prefix); });
  if (const auto log = reads()) {
    log->note_search(kind);
    log->note_all(kind, found);
  }
  return found;
}

TENURE_INLINE std::optional<nlohmann::json> cache::get(const resource& kind, const object_key& key) const {
  const auto found = find(kind, key);
  return found ? std::make_optional<nlohmann::json>(found->unpack()) : std::nullopt;
}

TENURE_INLINE std::vector<nlohmann::json> cache::list(const selection& which) const {
  return unpack_all(select(which));
}

TENURE_INLINE std::vector<nlohmann::json> cache::by_index(const resource& kind, const std::string& index,
                                                          const std::string& value) const {
  return unpack_all(look_up(kind, index, value));
}

TENURE_INLINE std::vector<nlohmann::json> cache::unpack_all(const std::vector<stored>& found) {
  std::vector<nlohmann::json> objects;
  objects.reserve(found.size());
  for (const auto& each : found) objects.push_back(each->unpack());
  return objects;
}

TENURE_INLINE std::string cache::misfit(const resource& kind, const stored& object, const std::string& flaw) {
  return in_quotes(object->key) + " of " + printable(kind.plural) + " does not fit the struct: " + flaw;
}

TENURE_INLINE void cache::warn_now_and_then(const std::string& message) const { state_->warn_now_and_then(message); }

TENURE_INLINE bool cache::serves(const std::string& namespace_name) const {
  return state_->namespaces().empty() || state_->namespaces().contains(namespace_name);
}

TENURE_INLINE std::vector<right> cache::rights() const {
  std::vector<right> all;
  for (const auto* each : state_->informers()) all.push_back({each->kind(), {"list", "watch"}});
  return all;
}

TENURE_INLINE bool cache::is_installed(const resource& kind) const {
  return std::ranges::none_of(detail::kube::watching(*state_, kind), &detail::kube::informer::is_missing);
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
