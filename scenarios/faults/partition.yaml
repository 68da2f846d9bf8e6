description: A kubelet that is cut off cannot confirm that its pods have stopped, so they stay Terminating.
cluster: {nodes: 1}
steps:
  - apply: ../manifests/web-replicaset.yaml
  - settle
  - partition: node-0
  - scale: {kind: ReplicaSet, name: web, replicas: 0}
  - advance: 35s
  - expect: {kind: Pod, count: 3, that: "items.all(pod, has(pod.metadata.deletionTimestamp))"}
  - repair: node-0
  - settle
  - expect: {kind: Pod, count: 0}
