description: >
  The scheduler binds one of two large pods, and its watch does not show that for over 30 s.
  If the reservation lapses, the other pod is given the same room (kubernetes#106361, fixed by #110925).
cluster: {nodes: 1}
reproduces:
  bugs: [scheduler-expire-assumed-pods]
  violates: within-allocatable
steps:
  - patch: {kind: Node, name: node-0, merge: {spec: {unschedulable: true}}}
  - settle
  - apply: ../manifests/large-replicaset.yaml
  - settle
  - hold: {process: scheduler, kind: Pod}
  - patch: {kind: Node, name: node-0, merge: {spec: {unschedulable: false}}}
  - advance: 1m
  - expect: {kind: ReplicaSet, name: large, match: {status: {readyReplicas: 1}}}
