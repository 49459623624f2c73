apiVersion: apps/v1
kind: Deployment
metadata:
  name: website-operator
spec:
  replicas: 2
  strategy:
    # A standby is ready, so the new pod is warm before the old one is told to stop.
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: website-operator}
  template:
    metadata:
      labels: {app: website-operator}
    spec:
      serviceAccountName: website-operator
      # The grace period, and up to four seconds for the releases.
      terminationGracePeriodSeconds: 30
      # On different nodes where there are several, so that one failure leaves a standby.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: website-operator}
          matchLabelKeys: [pod-template-hash]
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: resume, emptyDir: {}}
      initContainers:
        # A native sidecar (Kubernetes 1.29 or later): it starts before the operator, and is stopped after it.
        # If the operator crashes, it releases the operator's Leases, and the other replica leads at once.
        - name: witness
          restartPolicy: Always
          image: website-operator:local
          args:
            - --leader-elect-witness
            - --leader-elect-resume-file=/var/run/website-operator/resume
          volumeMounts:
            - {name: resume, mountPath: /var/run/website-operator, readOnly: true}
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: operator
          image: website-operator:local  # Your own image, with bin/website-operator as its entry point.
          args:
            - --leader-elect
            - --leader-elect-resume-file=/var/run/website-operator/resume
            - --grace-period=25s
            - --health-probe-bind-address=:8081
            - --metrics-bind-address=:8080
          volumeMounts:
            - {name: resume, mountPath: /var/run/website-operator}
          ports:
            - {name: probes, containerPort: 8081}
            - {name: metrics, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 2
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
# A drain takes one replica at a time, and is not held up by one that is broken anyway.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: website-operator
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: website-operator}
