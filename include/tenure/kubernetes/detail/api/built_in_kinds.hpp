#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include <tenure/kubernetes/resource.hpp>

namespace tenure::detail::kube {

/// What is known of a common built-in kind without asking a server.
struct built_in_kind {
  enum trait : unsigned {
    cluster_wide = 1U << 0U,
    status = 1U << 1U,      ///< It has the status subresource.
    generation = 1U << 2U,  ///< It counts changes of its spec.
    put_creates = 1U << 3U,
    put_needs_version = 1U << 4U,
    any_name = 1U << 5U,  ///< Its names need not be DNS subdomains.
  };

  std::string_view api_version{};
  std::string_view plural{};
  std::string_view kind{};
  unsigned traits = 0;

  [[nodiscard]] constexpr bool has(trait one) const { return (traits & one) != 0; }
};

inline constexpr auto built_in_kinds = [] {
  using enum built_in_kind::trait;
  constexpr std::string_view rbac = "rbac.authorization.k8s.io/v1";
  constexpr std::string_view admission = "admissionregistration.k8s.io/v1";
  return std::to_array<built_in_kind>({
      {"v1", "configmaps", "ConfigMap"},
      {"v1", "endpoints", "Endpoints", put_creates},
      {"v1", "events", "Event", put_creates | any_name},
      {"v1", "limitranges", "LimitRange", put_creates},
      {"v1", "namespaces", "Namespace", cluster_wide | status},
      {"v1", "nodes", "Node", cluster_wide | status},
      {"v1", "persistentvolumeclaims", "PersistentVolumeClaim", status},
      {"v1", "persistentvolumes", "PersistentVolume", cluster_wide | status},
      {"v1", "pods", "Pod", status | generation},
      {"v1", "resourcequotas", "ResourceQuota", status},
      {"v1", "secrets", "Secret"},
      {"v1", "serviceaccounts", "ServiceAccount"},
      {"v1", "services", "Service", status | put_creates},
      {admission, "mutatingwebhookconfigurations", "MutatingWebhookConfiguration",
       cluster_wide | generation | put_needs_version},
      {admission, "validatingwebhookconfigurations", "ValidatingWebhookConfiguration",
       cluster_wide | generation | put_needs_version},
      {"apiextensions.k8s.io/v1", "customresourcedefinitions", "CustomResourceDefinition",
       cluster_wide | status | generation | put_needs_version},
      {"apps/v1", "daemonsets", "DaemonSet", status | generation},
      {"apps/v1", "deployments", "Deployment", status | generation},
      {"apps/v1", "replicasets", "ReplicaSet", status | generation},
      {"apps/v1", "statefulsets", "StatefulSet", status | generation},
      {"autoscaling/v2", "horizontalpodautoscalers", "HorizontalPodAutoscaler", status},
      {"batch/v1", "cronjobs", "CronJob", status | generation},
      {"batch/v1", "jobs", "Job", status | generation},
      {"coordination.k8s.io/v1", "leases", "Lease", put_creates | put_needs_version},
      {"discovery.k8s.io/v1", "endpointslices", "EndpointSlice", generation},
      {"networking.k8s.io/v1", "ingressclasses", "IngressClass", cluster_wide | generation},
      {"networking.k8s.io/v1", "ingresses", "Ingress", status | generation},
      {"networking.k8s.io/v1", "networkpolicies", "NetworkPolicy", generation},
      {"policy/v1", "poddisruptionbudgets", "PodDisruptionBudget", status | generation | put_needs_version},
      {rbac, "clusterrolebindings", "ClusterRoleBinding", cluster_wide | put_creates | any_name},
      {rbac, "clusterroles", "ClusterRole", cluster_wide | put_creates | any_name},
      {rbac, "rolebindings", "RoleBinding", put_creates | any_name},
      {rbac, "roles", "Role", put_creates | any_name},
      {"scheduling.k8s.io/v1", "priorityclasses", "PriorityClass", cluster_wide | generation},
      {"storage.k8s.io/v1", "storageclasses", "StorageClass", cluster_wide},
  });
}();

inline constexpr std::string_view no_namespaced_owner =
    "Kubernetes never collects an object without a namespace for an owner that has one; leave the owner out, and "
    "delete the object under a finalizer";

/// Null if it is not known.
constexpr const built_in_kind* find_built_in(std::string_view api_version, std::string_view plural) {
  for (const built_in_kind& each : built_in_kinds) {
    if (each.plural == plural && each.api_version == api_version) return &each;
  }
  return nullptr;
}

inline bool is_cluster_wide(const kubernetes::resource& kind) {
  const auto* const known = find_built_in(kind.api_version, kind.plural);
  return kind.cluster_scoped || (known != nullptr && known->has(built_in_kind::cluster_wide));
}

constexpr bool is_cluster_wide(std::string_view api_version, std::string_view kind) {
  return std::ranges::any_of(built_in_kinds, [&](const built_in_kind& each) {
    return each.api_version == api_version && each.kind == kind && each.has(built_in_kind::cluster_wide);
  });
}

}  // namespace tenure::detail::kube
