#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <string_view>
#include <utility>

#include <tenure/detail/text/json_string.hpp>
#include <tenure/kubernetes/detail/api/built_in_kinds.hpp>
#include <tenure/kubernetes/detail/client/requests.hpp>

// Makes the requests for a client's writes.

namespace tenure::detail::kube {

inline constexpr std::string_view apply_content_type = "application/apply-patch+yaml";

/// The server reads an applied object as YAML, which refuses or folds some characters that JSON leaves bare.
inline std::string escaped_for_yaml(std::string_view text) {
  std::string out;
  append_escaped(out, text);
  return out;
}

/// A JSON patch's `test` compares text as it is written, and the server writes these characters as escapes.
inline std::string escaped_as_in_go(std::string_view text) {
  std::string out;
  for (const char c : text) {
    c == '<' ? out += "\\u003c" : c == '>' ? out += "\\u003e" : c == '&' ? out += "\\u0026" : out += c;
  }
  return out;
}

/// Whether strict validation has refused nothing but the `observedGeneration` of conditions. `set_condition` adds that
/// of its own accord, and many kinds do not have it.
inline bool lacks_only_observed_generation(const kubernetes::response& reply) {
  constexpr std::string_view refusal = "strict decoding error: ";
  const auto said = text_member(reply.body, "message");
  const auto start = reply.error ? said.rfind(refusal) : std::string::npos;
  if (start == std::string::npos) return false;
  for (auto faults = std::string_view{said}.substr(start + refusal.size()); !faults.empty();) {
    const auto one = trimmed(take_field(faults, ','));
    if (!one.starts_with("unknown field \"status.conditions[") || !one.ends_with("].observedGeneration\""))
      return false;
  }
  return true;
}

inline kubernetes::response perform_validated(backend& api, api_request request, kubernetes::field_validation wanted) {
  using enum kubernetes::field_validation;
  if (request.verb.starts_with("delete")) return perform(api, request);
  request.query["fieldValidation"] = wanted == strict ? "Strict" : wanted == warn ? "Warn" : "Ignore";
  auto reply = perform(api, request);
  if (!lacks_only_observed_generation(reply)) return reply;
  request.query["fieldValidation"] = "Ignore";
  return perform(api, request);
}

/// A creation's precondition is that its name is free.
inline bool has_precondition(const api_request& request, const json& body) {
  const auto is_test = [](const json& step) {
    return member(step, "op") == "test" || member(step, "path") == "/metadata/resourceVersion";
  };
  if (body.is_array()) return std::any_of(body.begin(), body.end(), is_test);
  const bool creates = request.verb == "create" && request.target.subresource.empty();
  return !metadata_text(body, creates ? "name" : "resourceVersion").empty() || body.contains("preconditions") ||
         member(body, "deleteOptions").contains("preconditions");
}

/// Sends `request` with `body`, within the limits of `call`. If the resource names no namespace, the body's is used.
inline kubernetes::response perform_write(backend& api, api_request request, const json& body,
                                          const kubernetes::call_options& call) {
  request.stop = call.stop;
  request.deadline = deadline_in(call.limit);
  if (call.dry_run) request.query["dryRun"] = "All";
  request.is_guarded = call.dry_run || has_precondition(request, body);
  try {
    request.body = body.dump();
  } catch (const json::type_error&) {
    return {.error = request.failed(errc::rejected, "the object holds text that is not UTF-8")};
  }
  if (request.content_type == apply_content_type) request.body = escaped_for_yaml(request.body);
  if (request.content_type == "application/json-patch+json") request.body = escaped_as_in_go(request.body);

  auto& namespace_name = request.target.namespace_name;
  if (!namespace_name.empty()) return perform_validated(api, std::move(request), call.field_validation);
  namespace_name = metadata_text(body, "namespace");
  auto reply = perform_validated(api, request, call.field_validation);
  if (!reply.no_route() || namespace_name.empty()) return reply;
  // A kind that has no namespaces ignores one in an object. But that may be its owner's, from `set_controller`.
  const bool has_owner = !meta(body, "ownerReferences").empty();
  if (has_owner) request.query["dryRun"] = "All";
  namespace_name.clear();
  auto second = perform_validated(api, request, call.field_validation);
  if (second.no_route()) return reply;
  if (!has_owner) return second;
  return {.error =
              request.failed(errc::rejected, "it names a namespace and an owner, though its kind has no namespaces. " +
                                                 std::string{no_namespaced_owner})};
}

/// The server ignores the query's options when a deletion has a body, so a dry run must be asked for there.
inline kubernetes::response perform_delete(backend& api, api_request request, const kubernetes::delete_options& how,
                                           const kubernetes::call_options& call) {
  using kubernetes::propagation;
  // Without these, Kubernetes 1.25 fails to delete a collection. Every API group takes this version.
  json options{{"apiVersion", "v1"}, {"kind", "DeleteOptions"}};
  if (how.propagation == propagation::background) options["propagationPolicy"] = "Background";
  if (how.propagation == propagation::foreground) options["propagationPolicy"] = "Foreground";
  if (how.propagation == propagation::orphan) options["propagationPolicy"] = "Orphan";
  if (!how.uid.empty()) options["preconditions"]["uid"] = how.uid;
  if (!how.resource_version.empty()) options["preconditions"]["resourceVersion"] = how.resource_version;
  if (how.grace_period) options["gracePeriodSeconds"] = how.grace_period->count();
  if (call.dry_run) options["dryRun"] = json::array({"All"});
  return perform_write(api, std::move(request), options, call);
}

/// `call`, with the time that is left until `deadline`.
inline kubernetes::call_options remainder_of(kubernetes::call_options call,
                                             std::chrono::steady_clock::time_point deadline) {
  call.limit = deadline - std::chrono::steady_clock::now();
  return call;
}

/// Whether another's change came first, so that reading again may help.
inline bool is_stale_write(const kubernetes::response& reply) {
  if (!reply.conflict() || text_member(reply.body, "reason") == "AlreadyExists") return false;
  const json& causes = member(member(reply.body, "details"), "causes");
  return !causes.is_array() || causes.empty() || text_member(causes.front(), "reason") != "FieldManagerConflict";
}

}  // namespace tenure::detail::kube
