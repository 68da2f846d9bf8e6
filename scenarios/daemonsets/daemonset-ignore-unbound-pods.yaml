description: >
  The scheduler stands still, so a daemon pod is seen before it has a node. If it then counts for no node, every
  sync creates another (kubernetes#14528, fixed by #14550).
cluster: {nodes: 1}
reproduces:
  bugs: [daemonset-ignore-unbound-pods]
  violates: no-surplus-pods
steps:
  - pause: scheduler
  - apply: ../manifests/agent-daemonset.yaml
  - advance: 1s
  - expect: {kind: Pod, count: 1}
