#pragma once

#include <tenure/detail/config.hpp>
#include <tenure/detail/text/utf8.hpp>
#include <tenure/kubernetes/detail/client/writes.hpp>
#include <tenure/kubernetes/detail/controller/child_keeper.hpp>
#include <tenure/kubernetes/reconcile.hpp>

namespace tenure::detail::kube {

/// The merge patch (RFC 7386) from one object to another. It is empty if they are the same. Null counts as absent.
inline json merge_patch_between(const json& from, const json& to) {
  json patch = json::object();
  if (from.is_object()) {
    for (const auto& [name, value] : from.items()) {
      if (!value.is_null() && member(to, name).is_null()) patch[name] = nullptr;
    }
  }
  if (!to.is_object()) return patch;
  for (const auto& [name, value] : to.items()) {
    const json& before = member(from, name);
    if (value.is_null() || value == before) continue;
    if (!value.is_object() || !before.is_object()) {
      patch[name] = value;
    } else if (auto inner = merge_patch_between(before, value); !inner.empty()) {
      patch[name] = std::move(inner);
    }
  }
  return patch;
}

/// Makes every text in `value` valid UTF-8 of at most `longest` bytes.
inline void mend_texts(json& value, std::size_t longest) {
  if (auto* const text = value.get_ptr<std::string*>()) {
    if (text->size() > longest || !is_utf8(*text)) *text = valid_text(*text, longest);
  } else if (auto* const members = value.get_ptr<json::object_t*>()) {
    json::object_t mended;
    for (auto& [name, inner] : *members) mend_texts(mended[valid_text(name, longest)] = std::move(inner), longest);
    members->swap(mended);
  } else if (value.is_array()) {
    for (json& element : value) mend_texts(element, longest);
  }
}

}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

TENURE_INLINE request::request(resource of, object_key named, nlohmann::json found, const tenure::term& during,
                               std::shared_ptr<detail::kube::reconcile_call> call)
    : kind{std::move(of)},
      key{std::move(named)},
      api{detail::kube::client_access::make(call->writes).bound_to(during)},
      cache{detail::kube::cache_access::noting(call->cache, call->writes->reads)},
      term{during},
      call_{std::move(call)} {
  kind.namespace_name = key.namespace_name;
  take(std::move(found));
}

TENURE_INLINE void request::take(nlohmann::json found) {
  object = std::move(found);
  is_deleted_ = object.is_null();
  const auto& generation = detail::kube::meta(object, "generation");
  stored_ = {{"status", detail::member(object, "status")}};
  if (generation.is_null()) {
    stored_["spec"] = detail::member(object, "spec");
  } else {
    stored_["generation"] = generation;
  }
}

TENURE_INLINE bool request::being_deleted() const { return kubernetes::being_deleted(object); }

TENURE_INLINE unsigned request::failures() const noexcept { return call_->failures; }

TENURE_INLINE void request::log(std::string_view message, event_kind severity) const {
  const auto about = to_string(key);
  const auto what = in_quotes(about) + ": " + printable(message);
  call_->shared().report(detail::kube::controller_event(severity, call_->name, what, about));
}

TENURE_INLINE void request::refresh() {
  auto reply = api.get(kind, key.name);
  take(reply.not_found() ? nlohmann::json{} : must(std::move(reply)));
}

TENURE_INLINE bool request::add_finalizer(std::string_view finalizer) {
  return !has_left_ && kubernetes::add_finalizer(api, kind, object, finalizer);
}

TENURE_INLINE bool request::remove_finalizer(std::string_view finalizer) {
  return kubernetes::remove_finalizer(api, kind, object, finalizer);
}

TENURE_INLINE bool request::write_status() {
  if (detail::member(object, "status") == stored_["status"]) return false;
  // etcd takes 1.5 MiB for the whole object.
  constexpr std::size_t most_bytes = std::size_t{512} << 10U;
  auto& status = object["status"];
  detail::kube::mend_texts(status, most_bytes);
  for (auto longest = detail::kube::longest_status_text;
       longest >= 256 && detail::kube::escaped_as_in_go(status.dump()).size() > most_bytes; longest /= 2) {
    detail::kube::mend_texts(status, longest);
  }
  const auto changes = detail::kube::merge_patch_between(stored_["status"], status);
  if (changes.empty()) return false;

  const auto version = detail::kube::metadata_text(object, "resourceVersion");
  if (version.empty()) throw std::invalid_argument{"the object is gone, or did not come from the server"};
  auto reply = api.patch_status(kind, key.name, {{"metadata", {{"resourceVersion", version}}}, {"status", changes}});
  if (reply) object["metadata"]["resourceVersion"] = detail::kube::meta(reply.body, "resourceVersion");
  // The object then keeps its old version, so that no later write takes the new metadata for seen.
  must(reply.conflict() ? write_status_over_new_metadata(changes) : std::move(reply));
  stored_["status"] = status;
  return true;
}

/// The write names no version, which another edit of the metadata could outdate. The server tests the rest.
TENURE_INLINE response request::write_status_over_new_metadata(const nlohmann::json& changes) const {
  using detail::member;
  using detail::kube::meta;
  const auto live = call_->look_up(kind, key);
  auto outdated = detail::kube::conflict_for({.verb = "patch", .target = kind, .name = key.name},
                                             "its spec or its status has changed");
  if (!detail::kube::merge_patch_between(stored_["status"], member(live, "status")).empty()) return outdated;

  auto patch = nlohmann::json::array();
  const auto test = [&patch](const char* path, const nlohmann::json& value) {
    patch.push_back({{"op", "test"}, {"path", path}, {"value", value}});
  };
  test("/metadata/uid", meta(object, "uid"));
  if (stored_.contains("generation")) test("/metadata/generation", stored_["generation"]);
  if (!member(stored_, "spec").is_null()) test("/spec", stored_["spec"]);
  auto next = member(live, "status");
  // The absence of a status cannot be tested, but nor has anybody written one a moment ago.
  if (!next.is_null()) test("/status", next);
  next.merge_patch(changes);
  patch.push_back({{"op", "add"}, {"path", "/status"}, {"value", std::move(next)}});
  auto reply = api.patch_status(kind, key.name, patch, patch_type::json);
  const bool failed_a_test = reply.status == 422 && member(member(reply.body, "details"), "causes").empty();
  return failed_a_test ? outdated : reply;
}

TENURE_INLINE nlohmann::json request::ensure(const resource& of, nlohmann::json child, const ensure_options& how) {
  return detail::kube::child_keeper{*this, *call_, of, std::move(child), how, false}.run();
}

TENURE_INLINE nlohmann::json request::ensure_once(const resource& of, nlohmann::json child, const ensure_options& how) {
  return detail::kube::child_keeper{*this, *call_, of, std::move(child), how, true}.run();
}

/// Takes only the children that `ensure` has marked for this controller and that field manager, and for no other.
TENURE_INLINE std::size_t request::prune(const resource& of, const std::string& field_manager) {
  namespace kube = detail::kube;
  if (deleted()) return 0;
  const auto scope = of.namespace_name.empty() ? of.in(key.namespace_name) : of;
  const auto index_term = kube::ensured_term(kube::metadata_text(object, "uid"));
  const auto owned = [&](const kube::object_store& store) {
    return store.indexed(index_term, kube::key_prefix(scope.namespace_name));
  };
  std::size_t count = 0;
  for (const auto& stored : gather(watching(call_->shared(), scope), owned)) {
    std::unique_lock lock{call_->mutex};
    if (call_->ensured.contains(kube::call_reads::id_of(scope, stored->key))) continue;
    lock.unlock();
    const auto child = stored->unpack();
    const auto marks = kube::applied_annotations({{"metadata", stored->metadata().unpack()}});
    const auto& maker = detail::member(marks, kube::annotation_of(field_manager) + kube::maker_suffix);
    if (kubernetes::being_deleted(child) || marks.size() != 2 || maker != call_->controller) continue;
    call_->confirm_owner(*this);
    if (kube::remove_child(api, scope, child)) ++count;
  }
  return count;
}

}  // namespace tenure::kubernetes
