description: Two pods want a node that has room for one, and then one of them is given up.
cluster: {nodes: 1}
steps:
  - apply: ../manifests/large-replicaset.yaml
  - settle
  - scale: {kind: ReplicaSet, name: large, replicas: 1}
  - settle
  - expect: {kind: Pod, count: 1, match: {status: {phase: Running}}}
