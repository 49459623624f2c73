# All that the operator may do, in the namespace that this is applied to.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: mirror-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: mirror-operator
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [mirror-operator, mirror-operator-sweeper]
    verbs: [get, watch, update]
  # Kubernetes cannot limit `create` by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: mirror-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: mirror-operator
subjects:
  - kind: ServiceAccount
    name: mirror-operator
