#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include <nlohmann/json.hpp>

#include <tenure/kubernetes/cluster.hpp>
#include <tenure/kubernetes/detail/collection.hpp>
#include <tenure/kubernetes/detail/informer.hpp>
#include <tenure/kubernetes/resource.hpp>

namespace tenure::kubernetes {

/// An operator's own requests, as JSON. It shares its cluster's credentials, but no thread or connection with the
/// Leases, so it cannot hold up a renewal. Cheap to copy and thread-safe.
///
/// Calls block, and whatever goes wrong is in the `response`. A 429 is waited out while the call has time.
class client {
 public:
  explicit client(const cluster& of) noexcept : session_{of.session_} {}

  [[nodiscard]] response get(const resource& from, std::string_view name, const call_options& call = {}) const {
    return perform(from, {.verb = "get", .name = name}, call);
  }

  /// Reads every page. The body's `items` is always an array, and its `metadata.resourceVersion` is the list's.
  [[nodiscard]] response list(const resource& from, const list_options& which = {},
                              const call_options& call = {}) const {
    return detail::kube::collection{*session_, from}.list(which, call.stop, unbounded,
                                                          detail::http::deadline_in(call.limit));
  }

  /// With a subresource, such as a pod's `eviction`, the object's `metadata.name` names the parent.
  [[nodiscard]] response create(const resource& in, const nlohmann::json& object, const call_options& call = {}) const {
    const auto name = name_of(object);
    detail::kube::operation post{.verb = "create", .method = "POST", .body = &object};
    if (!in.subresource.empty()) post.name = name;
    return perform(in, post, call);
  }

  /// Replaces the object that has this one's `metadata.name`, if it still has its `metadata.resourceVersion`.
  [[nodiscard]] response update(const resource& in, const nlohmann::json& object, const call_options& call = {}) const {
    return perform(in, {.verb = "update", .method = "PUT", .name = name_of(object), .body = &object}, call);
  }

  [[nodiscard]] response patch(const resource& in, std::string_view name, const nlohmann::json& changes,
                               patch_type type = patch_type::merge, const call_options& call = {}) const {
    const std::string_view content_type = type == patch_type::merge  ? "application/merge-patch+json"
                                          : type == patch_type::json ? "application/json-patch+json"
                                                                     : "application/strategic-merge-patch+json";
    return perform(
        in, {.verb = "patch", .method = "PATCH", .name = name, .body = &changes, .content_type = content_type}, call);
  }

  /// `update` on the `status` subresource.
  [[nodiscard]] response update_status(resource in, const nlohmann::json& object, const call_options& call = {}) const {
    in.subresource = "status";
    return update(in, object, call);
  }

  /// `patch` on the `status` subresource.
  [[nodiscard]] response patch_status(resource in, std::string_view name, const nlohmann::json& changes,
                                      patch_type type = patch_type::merge, const call_options& call = {}) const {
    in.subresource = "status";
    return patch(in, name, changes, type, call);
  }

  /// Deletes the object.
  [[nodiscard]] response remove(const resource& from, std::string_view name, const call_options& call = {}) const {
    return remove(from, name, nlohmann::json::object(), call);
  }

  /// The same with `DeleteOptions`, such as `preconditions` or `propagationPolicy`.
  [[nodiscard]] response remove(const resource& from, std::string_view name, const nlohmann::json& delete_options,
                                const call_options& call) const {
    return perform(from, {.verb = "delete", .method = "DELETE", .name = name, .body = &delete_options}, call);
  }

  /// Reports each object as `added`, then `synced`, then every change, on this thread, and returns only when `stop`
  /// is requested or `on_change` throws. It resumes after every fault. When the server has forgotten the version to
  /// resume from, it lists again and reports the difference. Needs the rights to `list` and `watch`.
  void watch(const resource& what, const list_options& which, std::stop_token stop,
             std::function<void(const change&)> on_change) const {
    detail::kube::informer{*session_, what, which, std::move(on_change), std::move(stop)}.run();
  }

 private:
  static std::string name_of(const nlohmann::json& object) {
    return detail::kube::text_member(detail::kube::member(object, "metadata"), "name");
  }

  [[nodiscard]] response perform(const resource& on, const detail::kube::operation& what,
                                 const call_options& call) const {
    return detail::kube::collection{*session_, on}.perform(what, call.stop, detail::http::deadline_in(call.limit));
  }

  std::shared_ptr<detail::kube::session> session_;
};

}  // namespace tenure::kubernetes
