description: >
  A deleted node lingers on a finalizer, in a network with no block to spare.
  If its block is freed early, the next node gets the same addresses (kubernetes#127792, fixed by #128305).
cluster: {nodes: 2, podNetwork: 10.0.0.0/23}
reproduces:
  bugs: [cidr-release-on-deletion-timestamp]
  violates: distinct-pod-cidrs
steps:
  - patch: {kind: Node, name: node-1, merge: {metadata: {finalizers: [example.com/hold]}}}
  - delete: {kind: Node, name: node-1}
  - settle
  - apply: {apiVersion: v1, kind: Node, metadata: {name: newcomer}}
  - settle
  - patch: {kind: Node, name: node-1, merge: {metadata: {finalizers: null}}}
  - settle
  - expect: {kind: Node, name: newcomer, match: {spec: {podCIDR: 10.0.1.0/24}}}
