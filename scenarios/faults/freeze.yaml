description: A frozen API server takes writes, but its watches tell of nothing until it thaws.
steps:
  - settle
  - freeze: apiserver-0
  - apply: ../manifests/web-replicaset.yaml
  - settle
  - expect: {kind: ReplicaSet, count: 1}
  - expect: {kind: Pod, count: 0}
  - thaw: apiserver-0
  - settle
  - expect: {kind: Pod, count: 3}
