#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string_view>

#include <tenure/detail/config.hpp>
#include <tenure/detail/text/split.hpp>
#include <tenure/election/failure.hpp>
#include <tenure/kubernetes/detail/api/names.hpp>
#include <tenure/kubernetes/detail/fence/fence_names.hpp>
#include <tenure/kubernetes/fence_manifests.hpp>
#include <tenure/text.hpp>

namespace tenure::detail::kube {

// Each name is checked to be only of a-z, 0-9, '-' and '.', and is quoted, so that it is text in YAML and in CEL.
// The policy comes last, so that it is never in force before the ledger exists.
inline constexpr std::string_view fence_template =
    R"yaml(# The ledger: the present term of each Lease. Leaders write its rules, so leave them out of backups.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "<ledger>", namespace: "<namespace>"}
---
# The policy asks whether this account, which need not exist, may hold a term.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "<ledger>", namespace: "<namespace>"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "<ledger>"}
subjects: [{kind: ServiceAccount, name: "<ledger>", namespace: "<namespace>"}]
---
# The account may impersonate only itself, and may put terms into the ledger.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "<rights>", namespace: "<namespace>"}
rules:
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: ["<account>"], verbs: [impersonate]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles], resourceNames: ["<ledger>"], verbs: [get, patch]}
  - {apiGroups: [tenure], resources: [terms], verbs: [hold]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "<rights>", namespace: "<namespace>"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "<rights>"}
subjects: [{kind: ServiceAccount, name: "<account>", namespace: "<namespace>"}]
---
# It may say which term a request belongs to.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "<policy>"}
rules:
  - {apiGroups: [authentication.k8s.io], resources: [userextras/<extra>], verbs: [impersonate]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "<policy>"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "<policy>"}
subjects: [{kind: ServiceAccount, name: "<account>", namespace: "<namespace>"}]
---
# Refuses a write of this account that carries a term which is not in the ledger. Needs Kubernetes 1.30.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: "<policy>"}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
<rules>  matchConditions:
    - name: in-a-term
      expression: >-
        request.userInfo.username == '<user>' &&
        has(request.userInfo.extra) && '<extra>' in request.userInfo.extra
  validations:
    - expression: >-
        request.userInfo.extra['<extra>'][0] != '<no-term>' &&
        authorizer.serviceAccount('<namespace>', '<ledger>').group('tenure').resource('terms')
        .namespace('<namespace>').name(request.userInfo.extra['<extra>'][0]).check('hold').allowed()
      messageExpression: "'<mark>not the present term: ' + request.userInfo.extra['<extra>'][0]"
      reason: Forbidden
    # A new leader sends a dry run on the ledger. Only this policy can give the refusal that lets its work start.
    - expression: >-
        !request.dryRun || request.resource.resource != 'roles' || !has(request.name) || request.name != '<ledger>' ||
        !authorizer.serviceAccount('<namespace>', '<ledger>').group('tenure').resource('terms')
        .namespace('<namespace>').name(request.userInfo.extra['<extra>'][0]).check('hold').allowed() ||
        authorizer.serviceAccount('<namespace>', '<ledger>').group('tenure').resource('terms')
        .namespace('<namespace>').name('<no-term>').check('hold').allowed()
      message: "<barrier>"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: "<policy>"}
spec: {policyName: "<policy>", validationActions: [Deny]}
)yaml";

TENURE_INLINE void check_fence_account(const fence_names& names) {
  check_namespace(names.namespace_name);
  constexpr std::size_t longest_name = 253;
  if (is_dns_subdomain(names.account) && names.policy().size() <= longest_name) return;
  const auto longest = longest_name - fence_names{names.namespace_name, ""}.policy().size();
  throw settings_error{"the service account " + in_quotes(names.account) + " is not valid: use at most " +
                       std::to_string(longest) +
                       " of a-z, 0-9, '-' and '.', with a letter or digit at each end and on each side of a dot"};
}

TENURE_INLINE std::string policy_rule(std::string_view group, std::string_view plural, const std::string& more = {}) {
  return R"(      - {apiGroups: [")" + std::string{group} +
         R"("], apiVersions: ["*"], operations: ["*"], resources: [")" + std::string{plural} + R"(/*"])" + more + "}\n";
}

/// kubectl also takes `deployments.v1.apps`. Gives what follows if the group may begin with such a version.
TENURE_INLINE std::optional<std::string_view> without_version(std::string_view group) noexcept {
  if (group.size() < 2 || group[0] != 'v' || group[1] < '1' || group[1] > '9') return std::nullopt;
  take_field(group, '.');
  return group;
}

TENURE_INLINE std::string policy_rules(const kubernetes::fence_scope& scope, const fence_names& names) {
  if (scope.resources.empty()) return policy_rule("*", "*");
  // A new leader tries its term on the ledger.
  auto rules = policy_rule("rbac.authorization.k8s.io", "roles", ", resourceNames: [\"" + names.ledger() + "\"]");
  for (const auto& resource : scope.resources) {
    std::string_view group = resource;
    const auto plural = take_field(group, '.');
    const bool is_whole_group = plural == "*" && is_dns_subdomain(group);
    const auto rest = without_version(group);
    const bool has_version = rest && (rest->find('.') == std::string_view::npos || rest->ends_with(".k8s.io"));
    if ((!is_whole_group && !is_dns_subdomain(resource)) || has_version) {
      throw settings_error{"the resource " + in_quotes(resource) +
                           " is not valid: write it in lower case as PLURAL, PLURAL.GROUP or *.GROUP, with no "
                           "version, such as configmaps or deployments.apps; its subresources are included"};
    }
    // As for kubectl, a plural without a group may be of any group.
    rules += policy_rule(group.empty() ? "*" : group, plural);
    // Only the cluster could tell whether `v2.edp.epam.com` is a group, or a version and a group.
    if (rest) rules += policy_rule(*rest, plural);
  }
  return rules;
}

}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

TENURE_INLINE std::string fence_manifests(const fence_scope& scope) {
  namespace kube = detail::kube;
  const kube::fence_names names{scope.namespace_name, scope.service_account};
  kube::check_fence_account(names);
  const std::map<std::string_view, std::string> values{{"namespace", names.namespace_name},
                                                       {"account", names.account},
                                                       {"user", names.user()},
                                                       {"ledger", names.ledger()},
                                                       {"rights", names.rights()},
                                                       {"policy", names.policy()},
                                                       {"rules", kube::policy_rules(scope, names)},
                                                       {"extra", std::string{kube::term_extra}},
                                                       {"mark", std::string{kube::refusal_mark}},
                                                       {"barrier", std::string{kube::barrier_mark}},
                                                       {"no-term", std::string{kube::no_term}}};
  std::string text;
  for (auto rest = kube::fence_template; !rest.empty();) {
    text += detail::take_field(rest, '<');
    if (!rest.empty()) text += values.at(detail::take_field(rest, '>'));
  }
  return text;
}

}  // namespace tenure::kubernetes
