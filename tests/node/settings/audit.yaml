# The example operator's work, with the Pod that did it.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Metadata
    users: ["system:serviceaccount:websites:website-operator", "system:serviceaccount:beating:website-operator"]
    verbs: [patch]
    resources: [{group: "", resources: [configmaps]}]
