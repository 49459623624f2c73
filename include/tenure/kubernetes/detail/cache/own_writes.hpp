#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenure/detail/os/process.hpp>
#include <tenure/kubernetes/cache.hpp>
#include <tenure/kubernetes/detail/cache/cache_state.hpp>
#include <tenure/kubernetes/detail/cache/call_reads.hpp>
#include <tenure/kubernetes/detail/client/backend.hpp>

namespace tenure::detail::kube {

/// A write whose effect its reply did not tell. Without a name, it concerns the whole namespace.
struct unsettled_write {
  kubernetes::resource kind;
  std::string name;
};

/// When the cache was first known to hold all that earlier leaders made of a kind in a namespace. Each term has its
/// own. Thread-safe.
class catch_ups {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  [[nodiscard]] std::optional<time_point> find(const std::string& scope) const {
    const std::lock_guard lock{mutex_};
    const auto found = times_.find(scope);
    return found != times_.end() ? std::optional{found->second} : std::nullopt;
  }

  void note(const std::string& scope) {
    const std::lock_guard lock{mutex_};
    times_.try_emplace(scope, std::chrono::steady_clock::now());
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::string, time_point> times_;
};

/// Stands under a reconciler's client, and shows the cache what each request has done before the call returns.
class own_writes final : public backend {
 public:
  own_writes(const kubernetes::cache& shared, std::vector<unsettled_write> unsettled,
             std::shared_ptr<catch_ups> of_term)
      : cache_{shared},
        state_{cache_access::state_of(shared)},
        below_{*client_access::backend_of(state_.api())},
        catch_ups_{std::move(of_term)},
        unsettled_{std::move(unsettled)} {}

  const std::shared_ptr<call_reads> reads = std::make_shared<call_reads>();

  /// Set in a test: gives the refusal of a request that the controller has no right to.
  std::function<std::optional<kubernetes::response>(const api_request&)> check_rights;

  [[nodiscard]] kubernetes::response send(const api_request& asked) override {
    if (auto refusal = check_rights ? check_rights(asked) : std::nullopt) return std::move(*refusal);
    if (asked.query.contains("dryRun")) return below_.send(asked);
    if (asked.verb == "list") return list(asked);
    const auto informers = state_.informers_of(asked.target);
    if (informers.empty()) return below_.send(asked);
    json object;
    const auto named = with_generated_name(asked, object);
    if (auto refusal = named ? catch_up(asked, object, informers) : std::nullopt) return std::move(*refusal);
    const api_request& request = named ? *named : asked;

    // If the request finds the name free, or frees it, then whatever had it before is gone too.
    const auto key = to_string(kubernetes::object_key{request.target.namespace_name, request.name});
    std::set<std::string> gone;
    for (const informer* each : informers) gone.insert(each->uid_of(key));
    auto reply = below_.send(request);
    const auto removed = is_about_object(request) && reply ? removed_by(request, reply.body) : std::string{};
    if (removed.empty() && !(is_about_object(request) && says_missing(request, reply))) {
      learn(request, reply, informers);
      return reply;
    }
    gone.insert(removed);
    gone.erase("");
    for (informer* each : informers) {
      for (const auto& uid : gone) each->assume_deleted(key, uid);
    }
    reads->note(request.target, key, {});
    return reply;
  }

  /// The versions that the call's writes have been given.
  [[nodiscard]] std::set<store_version> take_versions() {
    const std::lock_guard lock{mutex_};
    return std::exchange(versions_, {});
  }

  [[nodiscard]] std::unique_ptr<stream> open(const api_request& request, const stream_address& to) override {
    return below_.open(request, to);
  }

  [[nodiscard]] bool is_in_memory() const noexcept override { return below_.is_in_memory(); }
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
  static constexpr std::size_t generated_letters = 5;

  /// Whether an object that is being deleted has nothing left to wait for, so that the server has removed it.
  static bool is_finalized(const api_request& request, const json& object) {
    const bool in_grace = meta(object, "deletionGracePeriodSeconds") > 0;
    const bool is_namespace = request.target.api_version == "v1" && request.target.plural == "namespaces";
    const bool is_emptying =
        is_namespace && (request.target.metadata_only || !member(member(object, "spec"), "finalizers").empty());
    return meta(object, "finalizers").empty() && !in_grace && !is_emptying;
  }

  static bool is_about_object(const api_request& request) {
    const auto& part = request.target.subresource;
    return request.verb != "deletecollection" && (part.empty() || part == "status");
  }

  static bool says_missing(const api_request& request, const kubernetes::response& reply) {
    const json& details = member(reply.body, "details");
    return reply.status == 404 && request.target.subresource.empty() && !request.name.empty() &&
           member(details, "name") == request.name;
  }

  /// The uid of the object that a request has removed, or nothing.
  static std::string removed_by(const api_request& request, const json& reply) {
    if (request.verb == "get") return {};
    if (member(reply, "kind") == "Status") return text_member(member(reply, "details"), "uid");
    const bool is_gone = kubernetes::being_deleted(reply) ? is_finalized(request, reply) : request.verb == "delete";
    return is_gone ? metadata_text(reply, "uid") : std::string{};
  }

  /// A create with `generateName`, with a name chosen as the server would choose it. If its outcome is then unknown,
  /// one object has to be asked for, and not its whole namespace. Nothing for any other request.
  static std::optional<api_request> with_generated_name(const api_request& asked, json& object) {
    constexpr std::string_view characters = "bcdfghjklmnpqrstvwxz2456789";
    constexpr std::size_t longest_prefix = 58;
    if (asked.verb != "create" || asked.body.find("generateName") == std::string::npos ||
        parse_object(asked.body, object, max_page_values) || !metadata_text(object, "name").empty()) {
      return std::nullopt;
    }
    auto name = metadata_text(object, "generateName").substr(0, longest_prefix);
    if (name.empty()) return std::nullopt;
    for (std::size_t i = 0; i < generated_letters; ++i) name += characters[random_bits() % characters.size()];
    object["metadata"]["name"] = name;
    auto request = asked;
    request.body = to_text(object);
    return request;
  }

  /// A generated name conflicts with nothing, so the cache must show what the last leader made. It is asked for once
  /// in a term. Gives a conflict if the call began earlier, and may have missed such an object.
  std::optional<kubernetes::response> catch_up(const api_request& request, const json& object,
                                               const std::vector<informer*>& informers) {
    const auto prefix = key_prefix(request.target.namespace_name);
    const auto scope = call_reads::id_of(request.target, prefix);
    const auto since = catch_ups_->find(scope);
    if (since && *since <= began_) return std::nullopt;
    if (!since) {
      auto listed = state_.refresh(request.target, {}, {.stop = request.stop, .limit = request.deadline - began_});
      if (listed.error) listed.error->may_have_committed = false;
      if (listed.error) return listed;
      catch_ups_->note(scope);
    }
    const auto name = metadata_text(object, "name");
    const auto stem = prefix + name.substr(0, name.size() - generated_letters);
    const json owner = member(kubernetes::controller_of(object), "uid");
    for (const auto& sibling : gather(informers, [&](const object_store& store) { return store.range(stem); })) {
      const bool was_seen =
          reads->version_seen(request.target, sibling->key, {}).value_or(store_version{}) != store_version{};
      if (was_seen || sibling->controller()["uid"].unpack() != owner) continue;
      return conflict_for(request, "the cache may not have shown " + in_quotes(sibling->key) + " yet");
    }
    return std::nullopt;
  }

  kubernetes::response list(const api_request& request) {
    auto page = below_.send(request);
    reads->note_search(request.target);
    for (const json& item : member(page.body, "items")) reads->note(request.target, key_text(item), version_of(item));
    return page;
  }

  void learn(const api_request& request, const kubernetes::response& reply, const std::vector<informer*>& informers) {
    if (!reply) {
      if (request.is_write() && reply.error->may_have_committed) remember(unsettled_by(request));
      return;
    }
    bool is_known = is_about_object(request) && !metadata_text(reply.body, "uid").empty();
    if (is_known) {
      reads->note(request.target, key_text(reply.body), version_of(reply.body));
      for (informer* each : informers) is_known = each->assume(reply.body) && is_known;
    }
    if (!request.is_write()) return;
    {
      const std::lock_guard lock{mutex_};
      versions_.insert(version_of(reply.body));
    }
    if (is_known) return;
    auto write = unsettled_by(request);
    if (!state_.refresh(write.kind, write.name, {.stop = request.stop})) remember(std::move(write));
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
  const std::shared_ptr<catch_ups> catch_ups_;
  const catch_ups::time_point began_ = std::chrono::steady_clock::now();
  std::mutex mutex_;  // Guards the rest.
  std::set<store_version> versions_;
  std::vector<unsettled_write> unsettled_;
};

}  // namespace tenure::detail::kube
