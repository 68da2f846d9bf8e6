description: >
  A ReplicaSet is deleted and made again before its controller has seen its pods. Their events cite the old UID and
  settle nothing, so a namesake that inherits the expectations stays empty (kubernetes#69376, fixed by #82572).
reproduces:
  bugs: [replicaset-keep-expectations-on-recreate]
  violates: converged
steps:
  - settle
  - hold: {process: controller-manager, kind: Pod}
  - apply: ../manifests/web-replicaset.yaml
  - settle
  - pause: replicaset
  - delete: {kind: ReplicaSet, name: web}
  - apply: ../manifests/web-replicaset.yaml
  - settle
  - resume: replicaset
  - release: {process: controller-manager, kind: Pod}
