// The fence's manifests, and the verb that prints them.

#include "common.hpp"

namespace kube_test {

inline support::finished tenure_fence(std::vector<std::string> arguments, std::vector<std::string> environment = {}) {
  arguments.insert(arguments.begin(), {TENURE_BIN_DIR "/tenure", "fence"});
  environment.insert(environment.begin(), "POD_NAMESPACE");
  return support::run(std::move(arguments), {.environment = std::move(environment)});
}

TEST_CASE("the verb prints the library's manifests, and needs no cluster") {
  const auto printed = tenure_fence(
      {"--service-account", "shop", "--namespace", "store", "--resources", "configmaps,deployments.apps,*.example.com"},
      {"KUBECONFIG=/nonexistent"});
  CHECK(printed.code == 0);
  CHECK(printed.out == k8s::fence_manifests({"shop", "store", {"configmaps", "deployments.apps", "*.example.com"}}));
  CHECK(tenure_fence({"--service-account", "shop"}).out == k8s::fence_manifests({"shop", "default"}));
  CHECK(tenure_fence({}).code == 2);
}

TEST_CASE("names that are not valid are refused") {
  const std::string bad =
      GENERATE("", "Shop", "a'b", "a\"b", "a\nkind: x", "a b", "a:b", "a/b", "-a", "a.", "<user>", "*");
  CAPTURE(bad);
  CHECK_THROWS_WITH(k8s::fence_manifests({bad, "store"}), contains("the service account"));
  CHECK_THROWS_WITH(k8s::fence_manifests({"shop", bad}), contains("the namespace"));
  CHECK_THROWS_WITH(k8s::fence_manifests({"shop", "store", {bad}}), contains("the resource"));
  const auto refused = tenure_fence({"--service-account=shop", "--resources", bad});
  CHECK(refused.code == 2);
  CHECK(refused.out.empty());
}

TEST_CASE("a resource with a version, which would match nothing, is refused") {
  CHECK_THROWS_WITH(k8s::fence_manifests({"shop", "store", {"deployments.v1.apps"}}), contains("with no version"));
}

TEST_CASE("names that YAML would take for something else, and the longest, stay text") {
  const site here;
  const std::string longest(253 - ("tenure-fence." + here.space + '.').size(), 'a');
  CHECK_THROWS_WITH(k8s::fence_manifests({longest + 'a', here.space}), contains(std::to_string(longest.size())));
  const auto account = GENERATE(std::string{"null"}, std::string{"1.5"}, std::string{});
  const auto& name = account.empty() ? longest : account;
  const auto own = here.connect({plane().service_account(here.space, name)});
  plane().apply(k8s::fence_manifests({name, here.space, {"true", "1e3.no"}}));
  const replica leader{own.lease("x"), fenced_shop::fence_of(own)};
  CHECK(leader.term().valid());
}

TEST_CASE("the fence's rights give no other power") {
  const fenced_shop here;
  const replica leader{here.own.lease("x"), here.fence};
  static_cast<void>(leader.term());
  const auto status_as = [&](std::vector<std::string> headers) {
    headers.push_back("Authorization: Bearer " + here.token);
    return support::fetch({.url = plane().url() + support::lease_path(here.space, "x"),
                           .headers = std::move(headers),
                           .ca_file = plane().server_ca().file()})
        .status;
  };
  const auto self = "Impersonate-User: system:serviceaccount:" + here.space + ":operator";
  CHECK(status_as({self}) == 200);
  CHECK(status_as({self + "2"}) == 403);
  CHECK(status_as({self, "Impersonate-Group: system:masters"}) == 403);
  CHECK(status_as({self, "Impersonate-Extra-Scopes: all"}) == 403);
  const auto secrets = json::parse(R"({"rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]})");
  CHECK(here.api.patch(here.roles, here.ledger, secrets).status == 403);
  CHECK(here.api.patch(here.roles, "tenure-fence.operator", json::object()).status == 403);
}

}  // namespace kube_test

TEST_CASE("a group whose name begins like a version is taken") {
  CHECK_THAT(tenure::kubernetes::fence_manifests({"operator", "shop", {"codebases.v2.edp.epam.com"}}),
             support::contains(R"(apiGroups: ["v2.edp.epam.com"])"));
}
