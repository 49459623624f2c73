#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

#include <tenure/kubernetes/detail/client/backend.hpp>

#include "widgets.hpp"

// What happens to an owner and its children after the first call. The same tests run on the fake and on a real server.

namespace widgets {

namespace kube = tenure::detail::kube;

/// Notes the writes that are sent through it, including those that change nothing.
class write_log final : public kube::backend {
 public:
  explicit write_log(const k8s::client& over) : over_{kube::client_access::backend_of(over)} {}

  k8s::response send(const kube::api_request& request) override {
    if (request.is_write() && !request.query.contains("dryRun"))
      sent.add(std::string{request.verb} + ' ' + request.target.plural);
    return over_->send(request);
  }
  std::unique_ptr<kube::stream> open(const kube::api_request& request, const kube::stream_address& to) override {
    return over_->open(request, to);
  }
  [[nodiscard]] bool is_in_memory() const noexcept override { return over_->is_in_memory(); }
  [[nodiscard]] std::string server() const override { return over_->server(); }

  journal sent;

 private:
  std::shared_ptr<kube::backend> over_;
};

/// A namespace of its own, with the Widget "a".
template <tenure::testing::api_server Server>
struct owner_site {
  using reconciler = std::function<void(k8s::request&)>;

  /// A replica that has just started, and so remembers nothing.
  struct replica {
    replica(const owner_site& at, const std::vector<k8s::selection>& owns, const reconciler& reconcile,
            const std::string& labels = {})
        : log{std::make_shared<write_log>(at.api)},
          harness{at.server,
                  {k8s::controller{cache, k8s::selection{at.widgets, labels}, options_for(owns), reconcile}}} {}

    static k8s::controller_options options_for(const std::vector<k8s::selection>& owns) {
      k8s::controller_options options;
      options.owns.assign(owns.begin(), owns.end());
      return options;
    }

    std::shared_ptr<write_log> log;
    k8s::cache cache{kube::client_access::make(log), {.on_event = {}}};
    tenure::testing::controller_harness harness;
  };

  explicit owner_site(const Server& on) : server{on} {
    must(api.create(widgets, labelled(widget("a"), {{"on", "1"}})));
  }

  [[nodiscard]] k8s::resource kind(const std::string& api_version, const std::string& plural) const {
    return {api_version, plural, home};
  }

  /// The writes of a new replica. What its reconciler threw is then in `errors`.
  texts run(const k8s::resource& owned, const reconciler& reconcile) {
    replica one{*this, {owned}, reconcile};
    one.harness.settle();
    errors = one.harness.take_errors();
    return one.log->sent.take();
  }

  texts ensure(const k8s::resource& of, const json& child, const k8s::ensure_options& how = {}) {
    return run(of, [&](k8s::request& r) { r.ensure(of, child, how); });
  }

  const Server& server;
  k8s::client api = server.client();
  std::string home =
      k8s::key_of(must(api.create({"v1", "namespaces"}, {{"metadata", {{"generateName", "site-"}}}}))).name;
  k8s::resource widgets = kind(widget_kind.api_version, "widgets");
  k8s::resource maps = kind("v1", "configmaps");
  k8s::resource secrets = kind("v1", "secrets");
  k8s::resource deployments = kind("apps/v1", "deployments");
  texts errors;
};

inline json secret(const json& values, const std::string& name = "child") {
  return {{"apiVersion", "v1"}, {"kind", "Secret"}, {"metadata", {{"name", name}}}, {"stringData", values}};
}

inline json deployment(const std::string& app) {
  auto made = R"({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "child"},
                  "spec": {"template": {"spec": {"containers": [{"name": "c", "image": "none"}]}}}})"_json;
  made["spec"]["selector"]["matchLabels"] = made["spec"]["template"]["metadata"]["labels"] = {{"app", app}};
  return made;
}

inline json role(const std::string& kind = "Role") {
  auto made = R"({"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "child"},
                  "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]})"_json;
  made["kind"] = kind;
  return made;
}

template <class Server>
void check_children(const Server& server) {
  owner_site at{server};
  const auto& api = at.api;
  const auto child = [&](const k8s::resource& of) { return must(api.get(of, "child")); };

  SECTION("a widened Role is narrowed again") {
    const auto roles = at.kind("rbac.authorization.k8s.io/v1", "roles");
    at.ensure(roles, role());
    must(api.modify(roles, "child", [](json& it) {
      it["rules"].push_back({{"apiGroups", {""}}, {"resources", {"secrets"}}, {"verbs", {"*"}}});
    }));
    CHECK(at.ensure(roles, role()).size() == 1);
    CHECK(child(roles)["rules"] == role()["rules"]);
    CHECK(at.ensure(roles, role()).empty());
  }
  SECTION("a Secret follows its description, and its metadata tells nothing of its values") {
    at.ensure(at.secrets, secret({{"user", "a"}, {"old", "b"}}));
    at.ensure(at.secrets, secret({{"user", "a"}}));
    const auto first = child(at.secrets);
    CHECK(first["data"] == json{{"user", "YQ=="}});
    at.ensure(at.secrets, secret({{"user", "b"}}));
    CHECK(child(at.secrets)["data"] == json{{"user", "Yg=="}});
    CHECK(child(at.secrets)["metadata"]["annotations"] == first["metadata"]["annotations"]);
    CHECK(at.ensure(at.secrets, secret({{"user", "b"}})).empty());
  }
  SECTION("a child that is made once is left alone, and is made again when it has gone") {
    int calls = 0;
    const auto once = [&](k8s::request& r) {
      r.ensure_once(at.secrets, secret({{"password", std::to_string(++calls)}}));
    };
    CHECK(at.run(at.secrets, once) == texts{"create secrets"});
    CHECK(at.run(at.secrets, once).empty());
    CHECK(child(at.secrets)["data"] == json{{"password", "MQ=="}});
    must(api.patch(at.secrets, "child", {{"metadata", {{"annotations", {{"tenure/applied", "81"}}}}}}));
    at.run(at.secrets, once);
    CHECK(child(at.secrets)["metadata"]["annotations"]["tenure/applied"] == "once");
    must(api.remove(at.secrets, "child"));
    CHECK(at.run(at.secrets, once) == texts{"create secrets"});
  }
  SECTION("two field managers of one child settle") {
    const auto both = [&](k8s::request& r) {
      r.ensure(at.maps, config_map("child", {{"a", "1"}}), "one");
      r.ensure(at.maps, config_map("child", {{"b", "2"}}), "two");
    };
    CHECK(at.run(at.maps, both).size() == 2);
    CHECK(at.run(at.maps, both).empty());
    CHECK(child(at.maps)["data"] == json{{"a", "1"}, {"b", "2"}});
  }
  SECTION("an object without a controller is adopted only if asked, and keeps its data") {
    const auto restored = must(api.create(at.maps, config_map("child", {{"kept", "1"}})));
    CHECK(at.ensure(at.maps, config_map("child")).empty());
    CHECK_THAT(at.errors.at(0), contains("ensure_options::adopt") && !contains("delete"));
    at.ensure(at.maps, config_map("child"), {.adopt = true});
    CHECK(child(at.maps)["data"] == json{{"a", "1"}, {"kept", "1"}});
    CHECK(child(at.maps)["metadata"]["uid"] == restored["metadata"]["uid"]);
    CHECK(k8s::is_controlled_by(child(at.maps), must(api.get(at.widgets, "a"))));
  }
  SECTION("a change of an immutable field is a lasting error, or a replacement if asked") {
    at.ensure(at.deployments, deployment("one"));
    typename owner_site<Server>::replica refused{
        at, {at.deployments}, [&](k8s::request& r) { r.ensure(at.deployments, deployment("two")); }};
    CHECK(refused.harness.advance(1h) == 1);
    CHECK_THAT(refused.harness.take_errors().at(0), contains("ensure_options::replace") && contains("immutable"));
    at.ensure(at.deployments, deployment("two"), {.replace = true});
    CHECK(child(at.deployments)["spec"]["selector"] == deployment("two")["spec"]["selector"]);

    // A description that is wrong in itself costs no child.
    auto wrong = deployment("two");
    wrong["spec"]["selector"]["matchLabels"]["app"] = "three";
    CHECK(at.ensure(at.deployments, wrong, {.replace = true}) == texts{"patch deployments"});
    CHECK(child(at.deployments)["spec"]["selector"] == deployment("two")["spec"]["selector"]);
  }
  SECTION("children that are no longer ensured are pruned, and no others") {
    auto by_hand = config_map("by-hand");
    k8s::set_controller(by_hand, must(api.get(at.widgets, "a")));
    must(api.create(at.maps, by_hand));
    at.ensure(at.maps, config_map("theirs"), {.field_manager = "another"});
    for (const texts& names : {texts{"one", "two", "three"}, texts{"two"}}) {
      at.run(at.maps, [&](k8s::request& r) {
        for (const auto& name : names) r.ensure(at.maps, config_map(name));
        r.prune(at.maps);
      });
    }
    CHECK(names_of(must(api.list(at.maps))["items"]) == texts{"by-hand", "theirs", "two"});
  }
  SECTION("two controllers of one kind do not prune each other's children") {
    const auto keeping = [&](const std::string& name) {
      return [&at, name](k8s::request& r) {
        name == "once" ? r.ensure_once(at.maps, config_map(name)) : r.ensure(at.maps, config_map(name));
        r.prune(at.maps);
      };
    };
    const auto log = std::make_shared<write_log>(api);
    const k8s::cache cache{kube::client_access::make(log), {.on_event = {}}};
    const k8s::controller_options options{.owns = {at.maps}};
    tenure::testing::controller_harness{
        server, {{cache, at.widgets, options, keeping("each")}, {cache, at.widgets, options, keeping("once")}}}
        .settle();
    CHECK(log->sent.take() == texts{"patch configmaps", "create configmaps"});
  }
  SECTION("a child that two controllers ensure settles, and neither prunes it") {
    const auto sharing = [&](k8s::request& r) { r.ensure_once(at.maps, config_map("shared")); };
    const auto log = std::make_shared<write_log>(api);
    const k8s::cache cache{kube::client_access::make(log), {.on_event = {}}};
    const k8s::controller_options options{.owns = {at.maps}};
    tenure::testing::controller_harness{server,
                                        {{cache, at.widgets, options, sharing}, {cache, at.widgets, options, sharing}}}
        .settle();
    CHECK(log->sent.take() == texts{"create configmaps", "patch configmaps"});
    CHECK(at.run(at.maps, [&](k8s::request& r) { r.prune(at.maps); }).empty());
  }
  SECTION("an owner with a namespace cannot own an object without one") {
    const k8s::resource cluster_roles{"rbac.authorization.k8s.io/v1", "clusterroles"};
    CHECK(at.ensure(cluster_roles, role("ClusterRole")).empty());
    CHECK_THAT(at.errors.at(0), contains("never collects"));
  }
  SECTION("nothing is made for an owner that is being deleted") {
    must(api.patch(at.widgets, "a", {{"metadata", {{"finalizers", {"example.com/hold"}}}}}));
    must(api.remove(at.widgets, "a"));
    CHECK(at.ensure(at.maps, config_map("child")).empty());
    CHECK(at.errors.empty());
  }
}

template <class Server>
void check_calls(const Server& server) {
  using replica = typename owner_site<Server>::replica;
  const owner_site at{server};
  const auto& api = at.api;
  const auto status = [&] { return must(api.get(at.widgets, "a"))["status"]; };

  SECTION("a deletion is told apart from leaving the selection") {
    journal calls;
    const auto note = [&](k8s::request& r) {
      const json size = r.object["spec"]["size"];  // This makes an object of a null.
      calls.add(r.deleted() ? "gone" : r.left_selection() ? "left with " + size.dump() : "here");
    };
    replica one{at, {}, note, "on"};
    for (const json& label : {json("1"), json{}, json("1")}) {
      must(api.patch(at.widgets, "a", {{"metadata", {{"labels", {{"on", label}}}}}}));
      one.harness.settle();
    }
    must(api.remove(at.widgets, "a"));
    one.harness.advance(1h);
    CHECK(calls.take() == texts{"here", "left with 1", "here", "gone"});
  }
  SECTION("a call's own status does not end its back-off, but another's edit does") {
    int calls = 0;
    replica one{at, {}, [&](k8s::request& r) {
                  r.object["status"]["error"] = "failure " + std::to_string(++calls);
                  r.write_status();
                  throw std::runtime_error{"no"};
                }};
    CHECK(one.harness.settle() == 1);
    must(api.patch(at.widgets, "a", {{"spec", {{"size", 2}}}}));
    CHECK(one.harness.settle() == 1);
  }
  SECTION("a lasting error is tried again only after a change") {
    replica one{at, {}, [](k8s::request&) { throw k8s::lasting_error{"no"}; }};
    CHECK(one.harness.advance(1h) == 1);
    must(api.patch(at.widgets, "a", {{"spec", {{"size", 2}}}}));
    CHECK(one.harness.advance(1h) == 1);
  }
  SECTION("the status is written over new metadata, but not over a new spec or status") {
    must(api.patch_status(at.widgets, "a", {{"status", {{"note", "<a & b>"}}}}));
    for (const std::string part : {"spec", "status", "metadata"}) {
      bool is_first = true;
      replica one{at, {}, [&](k8s::request& r) {
                    if (!std::exchange(is_first, false)) return;
                    const json edit{{part, {{"annotations", {{"a", "b"}}}}}};
                    must(part == "status" ? api.patch_status(at.widgets, "a", edit) : api.patch(at.widgets, "a", edit));
                    r.object["status"]["ready"] = true;
                    r.write_status();
                  }};
      one.harness.settle();
      CHECK(status().contains("ready") == (part == "metadata"));
    }
  }
  SECTION("no text makes a status unwritable") {
    const auto length = GENERATE(3'000'000U, 400'000U);
    replica one{at, {}, [&](k8s::request& r) {
                  k8s::set_condition(r.object, {"Ready", false, "Failed", "\xFF" + std::string(100'000, 'x')});
                  r.object["status"]["log"] = "\xC3" + std::string(length, '<');
                  r.write_status();
                }};
    one.harness.settle();
    CHECK(one.harness.take_errors().empty());
    CHECK(status()["log"].template get<std::string>().starts_with("\xEF\xBF\xBD<<<"));
    CHECK(status()["conditions"][0]["message"].template get<std::string>().size() == 32768);
  }
}

}  // namespace widgets
