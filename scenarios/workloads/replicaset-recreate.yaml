description: A ReplicaSet is deleted and made again under its name.
steps:
  - apply: ../manifests/web-replicaset.yaml
  - settle
  - delete: {kind: ReplicaSet, name: web}
  - apply: ../manifests/web-replicaset.yaml
  - settle
  - expect: {kind: Pod, count: 3}
