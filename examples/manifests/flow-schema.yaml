# Gives an operator's Lease requests the priority that the control plane's own elections have, so that an overloaded
# API server does not queue a renewal behind ordinary workloads. Replace my-operator and my-namespace.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: my-operator-election
spec:
  priorityLevelConfiguration:
    name: leader-election
  matchingPrecedence: 150
  distinguisherMethod:
    type: ByUser
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: my-operator
            namespace: my-namespace
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: [my-namespace]
          verbs: [get, create, update, watch]
