description: A ReplicaSet loses its pods.
steps:
  - apply: ../manifests/web-replicaset.yaml
  - settle
  - delete: {kind: Pod, selector: app=web, gracePeriod: 0}
  - settle
  - expect: {kind: Pod, count: 3}
