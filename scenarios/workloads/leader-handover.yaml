description: The leading controller manager crashes, and its successor is cut off, while a ReplicaSet is scaled.
cluster: {controllerManagers: 2}
steps:
  - apply:
      apiVersion: apps/v1
      kind: ReplicaSet
      metadata: {name: web}
      spec:
        selector: {matchLabels: {app: web}}
        template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "web:1"}]}}
  - settle
  - crash: {process: controller-manager, for: 30s}
  - scale: {kind: ReplicaSet, name: web, replicas: 2}
  - advance: 10s
  - expect: {kind: Pod, count: 1}
  - advance: 12s
  - expect: {kind: Pod, count: 2}
  - settle
  - partition: {process: controller-manager-1, kind: Lease, for: 30s}
  - advance: 25s
  - scale: {kind: ReplicaSet, name: web, replicas: 3}
  - settle
  - expect: {kind: Lease, namespace: kube-system, name: kube-controller-manager, match: {spec: {leaseTransitions: 2}}}
