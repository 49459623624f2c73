#pragma once

#include <cstddef>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenure/detail/os/process.hpp>
#include <tenure/kubernetes/cache.hpp>
#include <tenure/kubernetes/detail/cache/cache_state.hpp>
#include <tenure/kubernetes/detail/client/backend.hpp>

namespace tenure::detail::kube {

/// A write whose effect its reply did not tell. Without a name, it concerns the whole namespace.
struct unsettled_write {
  kubernetes::resource kind;
  std::string name;
};

/// Stands under a reconciler's client, and shows the cache what each request has done before the call returns.
class own_writes final : public backend {
 public:
  own_writes(const kubernetes::cache& shared, std::vector<unsettled_write> unsettled)
      : cache_{shared},
        state_{cache_access::state_of(shared)},
        below_{*client_access::backend_of(state_.api())},
        unsettled_{std::move(unsettled)} {}

  [[nodiscard]] kubernetes::response send(const api_request& asked) override {
    if (asked.verb == "list" || asked.query.contains("dryRun")) return below_.send(asked);
    const auto informers = state_.informers_of(asked.target);
    if (informers.empty()) return below_.send(asked);
    const auto named = with_generated_name(asked);
    const api_request& request = named ? *named : asked;
    auto reply = below_.send(request);
    learn(request, reply, informers);
    return reply;
  }

  [[nodiscard]] kubernetes::response watch(const api_request& request, const line_handler& on_line) override {
    return below_.watch(request, on_line);
  }

  [[nodiscard]] std::string server() const override { return below_.server(); }
  bool pause(duration span, std::stop_token stop) override { return below_.pause(span, std::move(stop)); }

  /// Asks the server what the unsettled writes did. After a failure, the rest stay unsettled.
  [[nodiscard]] std::optional<failure> settle(const kubernetes::call_options& call) {
    std::optional<failure> fault;
    for (auto& write : take_unsettled()) {
      if (!fault) {
        const auto asked = state_.refresh(write.kind, write.name, call);
        if (!asked.no_route()) fault = asked.error;  // Nothing is stored there, and asking again would never end.
      }
      if (fault) remember(std::move(write));
    }
    return fault;
  }

  [[nodiscard]] std::vector<unsettled_write> take_unsettled() {
    const std::lock_guard lock{mutex_};
    return std::exchange(unsettled_, {});
  }

 private:
  /// Whether an object that is being deleted has nothing left to wait for, so that the server has removed it.
  static bool is_finalized(const json& object) {
    const bool in_grace = meta(object, "deletionGracePeriodSeconds") > 0;
    const bool is_emptying =
        member(object, "kind") == "Namespace" && !member(member(object, "spec"), "finalizers").empty();
    return meta(object, "finalizers").empty() && !in_grace && !is_emptying;
  }

  /// The uid of the object that a request has removed, or nothing.
  static std::string removed_by(const api_request& request, const json& reply) {
    if (request.verb == "get") return {};
    if (member(reply, "kind") == "Status") return text_member(member(reply, "details"), "uid");
    const bool is_gone = kubernetes::being_deleted(reply) ? is_finalized(reply) : request.verb == "delete";
    return is_gone ? metadata_text(reply, "uid") : std::string{};
  }

  /// A create with `generateName`, with a name chosen as the server would choose it. If its outcome is then unknown,
  /// one object has to be asked for, and not its whole namespace. Nothing for any other request.
  static std::optional<api_request> with_generated_name(const api_request& asked) {
    constexpr std::string_view characters = "bcdfghjklmnpqrstvwxz2456789";
    constexpr std::size_t longest_prefix = 58;
    json object;
    if (asked.verb != "create" || asked.body.find("generateName") == std::string::npos ||
        parse_object(asked.body, object, max_page_values) || !metadata_text(object, "name").empty()) {
      return std::nullopt;
    }
    auto name = metadata_text(object, "generateName").substr(0, longest_prefix);
    if (name.empty()) return std::nullopt;
    for (int i = 0; i < 5; ++i) name += characters[random_bits() % characters.size()];
    object["metadata"]["name"] = name;
    auto request = asked;
    request.body = to_text(object);
    return request;
  }

  void learn(const api_request& request, const kubernetes::response& reply, const std::vector<informer*>& informers) {
    if (!reply) {
      if (request.is_write() && reply.error->may_have_committed) remember(unsettled_by(request));
      return;
    }
    const auto& part = request.target.subresource;
    const bool is_about_object = request.verb != "deletecollection" && (part.empty() || part == "status");
    const auto removed = is_about_object ? removed_by(request, reply.body) : std::string{};
    if (!removed.empty()) {
      const auto key = to_string(kubernetes::object_key{request.target.namespace_name, request.name});
      for (informer* each : informers) each->assume_deleted(key, removed);
    } else if (is_about_object && !metadata_text(reply.body, "uid").empty()) {
      for (informer* each : informers) each->assume(reply.body);
    } else if (request.is_write()) {
      auto write = unsettled_by(request);
      if (!state_.refresh(write.kind, write.name, {.stop = request.stop})) remember(std::move(write));
    }
  }

  static unsettled_write unsettled_by(const api_request& request) {
    json body;
    const bool names_itself = request.name.empty() && request.verb == "create" && !parse_object(request.body, body);
    return {request.target, names_itself ? metadata_text(body, "name") : request.name};
  }

  void remember(unsettled_write write) {
    const std::lock_guard lock{mutex_};
    unsettled_.push_back(std::move(write));
  }

  const kubernetes::cache cache_;  // Keeps the next two alive.
  cache_state& state_;
  backend& below_;
  std::mutex mutex_;  // Guards `unsettled_`.
  std::vector<unsettled_write> unsettled_;
};

}  // namespace tenure::detail::kube
