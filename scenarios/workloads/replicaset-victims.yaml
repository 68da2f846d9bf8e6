description: A ReplicaSet adopts pods that differ in how much they would be missed, and gives them up one by one.
steps:
  - apply:
      - &pod {apiVersion: v1, kind: Pod, metadata: {name: a-old, labels: &web {app: web}}, spec: &spec {containers: [{name: web, image: "web:1"}]}}
      - {<<: *pod, metadata: {name: b-dear, labels: *web, annotations: {controller.kubernetes.io/pod-deletion-cost: "5"}}}
      - {<<: *pod, metadata: {name: c-cheap, labels: *web, annotations: {controller.kubernetes.io/pod-deletion-cost: "-5"}}}
      - {<<: *pod, metadata: {name: d-unready, labels: *web, annotations: {towtank/ready-after: never}}}
      - {<<: *pod, metadata: {name: e-restarted, labels: *web, annotations: {towtank/crashes: "1"}}}
      - {<<: *pod, metadata: {name: f-unbound, labels: *web}, spec: {<<: *spec, nodeSelector: {disk: none}}}
      - {<<: *pod, metadata: {name: g-finished, labels: *web}, spec: {<<: *spec, restartPolicy: Never}}
  - settle
  - advance: 5m
  - apply:
      - {<<: *pod, metadata: {name: h-young, labels: *web}}
      - apiVersion: apps/v1
        kind: ReplicaSet
        metadata: {name: web}
        spec: {replicas: 7, selector: {matchLabels: *web}, template: {metadata: {labels: {app: web, tier: front}}, spec: *spec}}
  - settle
  - scale: {kind: ReplicaSet, name: web, replicas: 6}
  - settle
  - scale: {kind: ReplicaSet, name: web, replicas: 4}
  - settle
  - scale: {kind: ReplicaSet, name: web, replicas: 3}
  - settle
  - scale: {kind: ReplicaSet, name: web, replicas: 2}
  - settle
