#pragma once

#include <tenure/kubernetes/resource.hpp>

namespace tenure::kubernetes {

/// @name The common built-in kinds, in all namespaces. `pods.in("shop")` is those of one.
/// @{
inline const resource config_maps{"v1", "configmaps"};
inline const resource namespaces{"v1", "namespaces"};
inline const resource nodes{"v1", "nodes"};
inline const resource persistent_volume_claims{"v1", "persistentvolumeclaims"};
inline const resource persistent_volumes{"v1", "persistentvolumes"};
inline const resource pods{"v1", "pods"};
inline const resource secrets{"v1", "secrets"};
inline const resource service_accounts{"v1", "serviceaccounts"};
inline const resource services{"v1", "services"};
inline const resource daemon_sets{"apps/v1", "daemonsets"};
inline const resource deployments{"apps/v1", "deployments"};
inline const resource replica_sets{"apps/v1", "replicasets"};
inline const resource stateful_sets{"apps/v1", "statefulsets"};
inline const resource horizontal_pod_autoscalers{"autoscaling/v2", "horizontalpodautoscalers"};
inline const resource cron_jobs{"batch/v1", "cronjobs"};
inline const resource jobs{"batch/v1", "jobs"};
inline const resource leases{"coordination.k8s.io/v1", "leases"};
inline const resource endpoint_slices{"discovery.k8s.io/v1", "endpointslices"};
inline const resource ingresses{"networking.k8s.io/v1", "ingresses"};
inline const resource network_policies{"networking.k8s.io/v1", "networkpolicies"};
inline const resource pod_disruption_budgets{"policy/v1", "poddisruptionbudgets"};
inline const resource cluster_role_bindings{"rbac.authorization.k8s.io/v1", "clusterrolebindings"};
inline const resource cluster_roles{"rbac.authorization.k8s.io/v1", "clusterroles"};
inline const resource role_bindings{"rbac.authorization.k8s.io/v1", "rolebindings"};
inline const resource roles{"rbac.authorization.k8s.io/v1", "roles"};
inline const resource storage_classes{"storage.k8s.io/v1", "storageclasses"};
/// @}

}  // namespace tenure::kubernetes
