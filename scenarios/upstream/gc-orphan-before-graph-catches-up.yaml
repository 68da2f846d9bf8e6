description: >
  The garbage collector orphans only the dependents that it has seen. A pod that its watch delivers late still
  cites the deleted owner, and is collected (kubernetes#26120).
reproduces: {violates: orphans-survive}
steps:
  - settle
  - hold: {process: controller-manager, kind: Pod}
  - apply: ../manifests/web-replicaset.yaml
  - settle
  - delete: {kind: ReplicaSet, name: web, cascade: orphan}
  - settle
  - release: {process: controller-manager, kind: Pod}
  - settle
