#pragma once

#include <chrono>
#include <string>
#include <vector>

#include <tenure/detail/async/deadline.hpp>
#include <tenure/detail/config.hpp>
#include <tenure/detail/os/process.hpp>
#include <tenure/election/detail/jitter.hpp>
#include <tenure/kubernetes/client.hpp>
#include <tenure/kubernetes/detail/client/bound_backend.hpp>
#include <tenure/kubernetes/detail/client/change_reporter.hpp>
#include <tenure/kubernetes/detail/client/http_backend.hpp>
#include <tenure/kubernetes/detail/client/reflector_loop.hpp>
#include <tenure/kubernetes/detail/client/requests.hpp>
#include <tenure/kubernetes/detail/client/writes.hpp>

namespace tenure::kubernetes {

TENURE_INLINE client::client(const cluster& of) noexcept
    : client{std::make_shared<detail::kube::http_backend>(of.connection_)} {}

TENURE_INLINE client::client(std::shared_ptr<detail::kube::backend> unbound) noexcept
    : unbound_{std::move(unbound)}, backend_{unbound_} {}

TENURE_INLINE client client::unconnected() {
  struct no_backend final : detail::kube::backend {
    response send(const detail::kube::api_request& request) override {
      return {.error = request.failed(errc::rejected, "the client is not connected")};
    }
    [[nodiscard]] std::string server() const override { return "no server"; }
  };
  return client{std::make_shared<no_backend>()};
}

TENURE_INLINE client client::bound_to(const term& during) const {
  client bound{unbound_};
  bound.backend_ = std::make_shared<detail::kube::bound_backend>(unbound_, during);
  return bound;
}

TENURE_INLINE response client::get(const resource& from, std::string_view name, const call_options& call) const {
  return detail::kube::perform(*backend_, {.verb = "get",
                                           .target = from,
                                           .name = std::string{name},
                                           .stop = call.stop,
                                           .deadline = detail::deadline_in(call.limit)});
}

TENURE_INLINE response client::list(const resource& from, const list_options& which, const call_options& call) const {
  nlohmann::json::array_t items;
  std::vector<unreadable_object> unreadable;
  const auto collect = [&](response& page, bool is_first) {
    if (is_first) {
      items.clear();
      unreadable.clear();
    }
    for (auto& item : page.body["items"]) items.push_back(std::move(item));
    for (auto& item : page.unreadable) unreadable.push_back(std::move(item));
  };
  auto whole =
      detail::kube::pager{*backend_, from, which, call.stop}.read(unbounded, detail::deadline_in(call.limit), collect);
  if (!whole) return whole;
  whole.body["items"] = std::move(items);
  whole.unreadable = std::move(unreadable);
  return whole;
}

TENURE_INLINE response client::create(const resource& in, const nlohmann::json& object,
                                      const call_options& call) const {
  const auto parent = in.subresource.empty() ? "" : detail::kube::metadata_text(object, "name");
  return detail::kube::perform_write(*backend_, {.verb = "create", .target = in, .name = parent}, object, call);
}

TENURE_INLINE response client::update(const resource& in, const nlohmann::json& object,
                                      const call_options& call) const {
  const auto name = detail::kube::metadata_text(object, "name");
  return detail::kube::perform_write(*backend_, {.verb = "update", .target = in, .name = name}, object, call);
}

TENURE_INLINE response client::patch(const resource& in, std::string_view name, const nlohmann::json& changes,
                                     patch_type type, const call_options& call) const {
  const std::string_view content_type = type == patch_type::merge  ? "application/merge-patch+json"
                                        : type == patch_type::json ? "application/json-patch+json"
                                                                   : "application/strategic-merge-patch+json";
  return detail::kube::perform_write(
      *backend_, {.verb = "patch", .target = in, .name = std::string{name}, .content_type = content_type}, changes,
      call);
}

TENURE_INLINE response client::apply(const resource& in, const nlohmann::json& object, const apply_options& how,
                                     const call_options& call) const {
  detail::kube::api_request request{.verb = "patch",
                                    .target = in,
                                    .name = detail::kube::metadata_text(object, "name"),
                                    .content_type = detail::kube::apply_content_type};
  request.query["fieldManager"] = how.field_manager;
  if (how.force) request.query["force"] = "true";
  return detail::kube::perform_write(*backend_, std::move(request), object, call);
}

TENURE_INLINE response client::apply_status(resource in, const nlohmann::json& object, const apply_options& how,
                                            const call_options& call) const {
  in.subresource = "status";
  return apply(in, object, how, call);
}

TENURE_INLINE response client::modify(const resource& in, std::string_view name,
                                      const std::function<void(nlohmann::json&)>& edit,
                                      const call_options& call) const {
  resource source = in;
  // The whole object has its status, and reading that needs no right on the subresource.
  if (source.subresource == "status") source.subresource.clear();
  const auto attempt = [&](const call_options& within) {
    const auto deadline = detail::deadline_in(within.limit);
    auto before = get(source, name, within);
    if (!before) return before;
    auto object = before.body;
    edit(object);
    if (object == before.body) return before;
    // Whatever `edit` did, the write is to the object that was read, and conditional on the version that was read.
    if (const auto version = detail::kube::metadata_text(before.body, "resourceVersion"); !version.empty()) {
      object["metadata"]["resourceVersion"] = version;
    }
    return detail::kube::perform_write(*backend_, {.verb = "update", .target = in, .name = std::string{name}}, object,
                                       detail::kube::remainder_of(within, deadline));
  };
  return retry_on_conflict(attempt, call);
}

TENURE_INLINE response client::retry_on_conflict(const std::function<response(const call_options&)>& attempt,
                                                 const call_options& call) const {
  const auto deadline = detail::deadline_in(call.limit);
  detail::kube::retry_pauses pauses{*backend_, call.stop, deadline};
  detail::jitter random{detail::random_bits()};
  for (unsigned conflicts = 1;; ++conflicts) {
    auto reply = attempt(detail::kube::remainder_of(call, deadline));
    // If an earlier copy of the write may have landed, the conflict may be with that copy.
    if (!detail::kube::is_stale_write(reply) || (reply.error && reply.error->may_have_committed)) return reply;
    if (!pauses.pause(random.backoff(conflicts, std::chrono::milliseconds{10}, std::chrono::seconds{1}))) return reply;
  }
}

TENURE_INLINE response client::update_status(resource in, const nlohmann::json& object,
                                             const call_options& call) const {
  in.subresource = "status";
  return update(in, object, call);
}

TENURE_INLINE response client::patch_status(resource in, std::string_view name, const nlohmann::json& changes,
                                            patch_type type, const call_options& call) const {
  in.subresource = "status";
  return patch(in, name, changes, type, call);
}

TENURE_INLINE response client::remove(const resource& from, std::string_view name, const call_options& call) const {
  return remove(from, name, delete_options{}, call);
}

TENURE_INLINE response client::remove(const resource& from, std::string_view name, const delete_options& how,
                                      const call_options& call) const {
  return detail::kube::perform_delete(*backend_, {.verb = "delete", .target = from, .name = std::string{name}}, how,
                                      call);
}

TENURE_INLINE response client::remove_collection(const resource& from, const list_options& which,
                                                 const delete_options& how, const call_options& call) const {
  return detail::kube::perform_delete(*backend_, detail::kube::selecting("deletecollection", from, which, call.stop),
                                      how, call);
}

TENURE_INLINE void client::watch(const resource& what, const list_options& which, const std::stop_token& stop,
                                 std::function<void(const change&)> on_change) const {
  detail::kube::change_reporter changes{std::move(on_change), stop};
  detail::kube::reflector_loop loop{*unbound_, stop};
  loop.add(what, which, changes, false);
  while (!stop.stop_requested()) loop.turn();
}

}  // namespace tenure::kubernetes
