# The rights that an election needs. Replace my-operator (the account and the Lease) and my-namespace.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: my-operator
  namespace: my-namespace
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: my-operator-election
  namespace: my-namespace
rules:
  # Kubernetes cannot limit create to a name. Leave this rule out if you create the Lease yourself.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [my-operator]
    verbs: [get, update, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: my-operator-election
  namespace: my-namespace
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: my-operator-election
subjects:
  - kind: ServiceAccount
    name: my-operator
    namespace: my-namespace
