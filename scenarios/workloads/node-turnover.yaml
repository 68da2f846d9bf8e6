description: A node joins a small network and fills it. Another is deleted but lingers, and a third joins.
cluster: {nodes: 3, podNetwork: 10.0.0.0/22}
steps:
  - apply: {apiVersion: v1, kind: Node, metadata: {name: first}}
  - settle
  - patch: {kind: Node, name: node-1, merge: {metadata: {finalizers: [example.com/hold]}}}
  - delete: {kind: Node, name: node-1}
  - settle
  - apply: {apiVersion: v1, kind: Node, metadata: {name: second}}
  - settle
