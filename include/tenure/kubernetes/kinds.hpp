#pragma once

#include <tenure/kubernetes/resource.hpp>

namespace tenure::kubernetes {

// The common built-in kinds, in all namespaces. `pods.in("shop")` is those of one.
inline const resource config_maps{"v1", "configmaps"};                           ///< ConfigMaps.
inline const resource namespaces{"v1", "namespaces"};                            ///< Namespaces.
inline const resource nodes{"v1", "nodes"};                                      ///< Nodes.
inline const resource persistent_volume_claims{"v1", "persistentvolumeclaims"};  ///< PersistentVolumeClaims.
inline const resource persistent_volumes{"v1", "persistentvolumes"};             ///< PersistentVolumes.
inline const resource pods{"v1", "pods"};                                        ///< Pods.
inline const resource secrets{"v1", "secrets"};                                  ///< Secrets.
inline const resource service_accounts{"v1", "serviceaccounts"};                 ///< ServiceAccounts.
inline const resource services{"v1", "services"};                                ///< Services.
inline const resource daemon_sets{"apps/v1", "daemonsets"};                      ///< DaemonSets.
inline const resource deployments{"apps/v1", "deployments"};                     ///< Deployments.
inline const resource replica_sets{"apps/v1", "replicasets"};                    ///< ReplicaSets.
inline const resource stateful_sets{"apps/v1", "statefulsets"};                  ///< StatefulSets.
inline const resource horizontal_pod_autoscalers{"autoscaling/v2",
                                                 "horizontalpodautoscalers"};       ///< HorizontalPodAutoscalers.
inline const resource cron_jobs{"batch/v1", "cronjobs"};                            ///< CronJobs.
inline const resource jobs{"batch/v1", "jobs"};                                     ///< Jobs.
inline const resource leases{"coordination.k8s.io/v1", "leases"};                   ///< Leases.
inline const resource endpoint_slices{"discovery.k8s.io/v1", "endpointslices"};     ///< EndpointSlices.
inline const resource ingresses{"networking.k8s.io/v1", "ingresses"};               ///< Ingresses.
inline const resource network_policies{"networking.k8s.io/v1", "networkpolicies"};  ///< NetworkPolicies.
inline const resource pod_disruption_budgets{"policy/v1", "poddisruptionbudgets"};  ///< PodDisruptionBudgets.
inline const resource cluster_role_bindings{"rbac.authorization.k8s.io/v1",
                                            "clusterrolebindings"};                   ///< ClusterRoleBindings.
inline const resource cluster_roles{"rbac.authorization.k8s.io/v1", "clusterroles"};  ///< ClusterRoles.
inline const resource role_bindings{"rbac.authorization.k8s.io/v1", "rolebindings"};  ///< RoleBindings.
inline const resource roles{"rbac.authorization.k8s.io/v1", "roles"};                 ///< Roles.
inline const resource storage_classes{"storage.k8s.io/v1", "storageclasses"};         ///< StorageClasses.

}  // namespace tenure::kubernetes
