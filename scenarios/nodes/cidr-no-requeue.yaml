description: >
  The writes that give a new node its pod CIDR fail three times in a row.
  Unless the node is tried again later, it never gets one (kubernetes#28879, fixed by #29101).
reproduces:
  bugs: [cidr-no-requeue]
  violates: pod-cidrs-assigned
steps:
  - fail: {process: node-ipam, kind: Node, times: 3}
  - apply: {apiVersion: v1, kind: Node, metadata: {name: newcomer}}
  - settle
