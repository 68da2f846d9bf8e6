description: A ReplicaSet grows, loses its pods, and shrinks.
steps:
  - apply: ../manifests/web-replicaset.yaml
  - settle
  - scale: {kind: ReplicaSet, name: web, replicas: 5}
  - settle
  - delete: {kind: Pod, selector: app=web}
  - settle
  - scale: {kind: ReplicaSet, name: web, replicas: 2}
  - settle
  - expect: {kind: Pod, count: 2}
