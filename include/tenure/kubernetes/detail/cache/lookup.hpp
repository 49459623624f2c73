#pragma once

#include <algorithm>
#include <iterator>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include <tenure/kubernetes/detail/cache/cache_state.hpp>

// Finds objects in all the selections of a kind.

namespace tenure::detail::kube {

/// A read of all namespaces leaves out those that could never be listed for want of rights.
inline std::vector<informer*> watching(const cache_state& state, const kubernetes::resource& kind) {
  auto found = state.informers_of(kind);
  const bool has_other_form =
      std::erase_if(found, [&](const informer* it) { return it->kind().metadata_only != kind.metadata_only; }) > 0;
  const auto is_unseen = [](const informer* it) { return it->is_refused() && !it->was_listed(); };
  if (kind.namespace_name.empty() && !std::ranges::all_of(found, is_unseen)) std::erase_if(found, is_unseen);
  if (!found.empty()) return found;
  const std::string form = !has_other_form ? "" : kind.metadata_only ? " as metadata_of" : " whole, but as metadata_of";
  throw std::logic_error{"the cache does not watch " + printable(api_request{.target = kind}.rbac_name()) + form +
                         action{.namespace_name = kind.namespace_name}.scope() +
                         "; call cache.watch for it, or read it with the client"};
}

/// What `look` finds in each informer, by key. Where selections overlap, it takes the newest version.
template <class Look>
std::vector<stored_ptr> gather(const std::vector<informer*>& informers, Look look) {
  std::vector<stored_ptr> all;
  for (const informer* each : informers) {
    std::vector<stored_ptr> found = each->read(look);
    all.insert(all.end(), std::make_move_iterator(found.begin()), std::make_move_iterator(found.end()));
  }
  std::erase(all, nullptr);
  if (informers.size() == 1) return all;
  std::ranges::sort(all, [](const stored_ptr& a, const stored_ptr& b) {
    return std::tie(a->key, b->version) < std::tie(b->key, a->version);
  });
  const auto same_key = [](const stored_ptr& a, const stored_ptr& b) { return a->key == b->key; };
  all.erase(std::unique(all.begin(), all.end(), same_key), all.end());
  return all;
}

/// Where selections overlap, one of them may have a later version of an object that another has found.
inline std::vector<stored_ptr> newest_of(const std::vector<informer*>& informers, std::vector<stored_ptr> found) {
  const auto overlap = [](const informer* a, const informer* b) {
    return a->kind().namespace_name.empty() || a->kind().namespace_name == b->kind().namespace_name;
  };
  if (std::ranges::adjacent_find(informers, overlap) == informers.end()) return found;
  for (const informer* each : informers) {
    each->read([&](const object_store& store) {
      for (auto& object : found) {
        if (auto other = store.find(object->key); other && other->version > object->version) object = std::move(other);
      }
    });
  }
  return found;
}

inline std::vector<json> unpack_all(const std::vector<stored_ptr>& found) {
  std::vector<json> objects;
  objects.reserve(found.size());
  for (const auto& each : found) objects.push_back(each->unpack());
  return objects;
}

/// Null if there is none.
inline stored_ptr find_in(const std::vector<informer*>& informers, const std::string& key) {
  const auto found = gather(informers, [&](const object_store& store) { return std::vector{store.find(key)}; });
  if (found.empty()) return nullptr;
  if (!found.front()->why_unreadable.empty()) throw std::runtime_error{found.front()->why_unreadable};
  return found.front();
}

}  // namespace tenure::detail::kube
