#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <tenure/kubernetes/detail/cache/metadata.hpp>
#include <tenure/kubernetes/resource.hpp>

namespace tenure::detail::kube {

/// Gathers an account's rights into one Role for each namespace, and one ClusterRole.
class role_builder {
 public:
  /// An empty `home` is the whole cluster, and an empty `only` is any name.
  void grant(const std::string& home, const kubernetes::right& wanted, const std::string& only = {}) {
    const auto& kind = wanted.kind;
    const auto resource = kind.plural + (kind.subresource.empty() ? "" : '/' + kind.subresource);
    rules_[home][{group_of(kind.api_version), resource, only}].insert(wanted.verbs.begin(), wanted.verbs.end());
  }

  /// With their bindings. Outside the account's namespace their names have it too, since another may have a namesake.
  [[nodiscard]] std::vector<json> objects_for(const std::string& account, const std::string& account_home) const {
    const std::string group = "rbac.authorization.k8s.io";
    std::vector<json> all;
    for (const auto& [home, rules] : rules_) {
      const std::string kind = home.empty() ? "ClusterRole" : "Role";
      json role{{"apiVersion", group + "/v1"}, {"kind", kind}};
      role["metadata"]["name"] = home == account_home ? account : std::string{account_home}.append(":").append(account);
      if (!home.empty()) role["metadata"]["namespace"] = home;
      json binding = role;
      binding["kind"] = kind + "Binding";
      binding["roleRef"] = {{"apiGroup", group}, {"kind", kind}, {"name", role["metadata"]["name"]}};
      binding["subjects"][0] = {{"kind", "ServiceAccount"}, {"name", account}, {"namespace", account_home}};
      for (const auto& [what, verbs] : rules) {
        const auto& [of_group, resource, only] = what;
        json rule{{"apiGroups", json::array({of_group})}, {"resources", json::array({resource})}, {"verbs", verbs}};
        if (!only.empty()) rule["resourceNames"] = json::array({only});
        role["rules"].push_back(std::move(rule));
      }
      all.insert(all.end(), {role, binding});
    }
    return all;
  }

 private:
  using subject = std::tuple<std::string, std::string, std::string>;  // The group, the resource and the name.

  std::map<std::string, std::map<subject, std::set<std::string>>> rules_;
};

}  // namespace tenure::detail::kube
