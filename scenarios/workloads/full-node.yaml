description: Two pods wait for a node that has room for one, and then one of them is given up.
cluster: {nodes: 1}
steps:
  - patch: {kind: Node, name: node-0, merge: {spec: {unschedulable: true}}}
  - apply: ../manifests/large-replicaset.yaml
  - settle
  - patch: {kind: Node, name: node-0, merge: {spec: {unschedulable: false}}}
  - settle
  - scale: {kind: ReplicaSet, name: large, replicas: 1}
  - settle
  - expect: {kind: Pod, count: 1, match: {status: {phase: Running}}}
