description: On small nodes even pods that request nothing count, and a pod's own requests decide where the balance is best.
cluster: {nodes: 2}
steps:
  - patch: {kind: Node, name: node-0, subresource: status, merge: {status: {allocatable: {cpu: "1", memory: 2Gi}}}}
  - patch: {kind: Node, name: node-1, subresource: status, merge: {status: {allocatable: {cpu: "4", memory: 8Gi}}}}
  - settle
  - apply: &pod {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: main, image: "app:1"}]}}
  - settle
  - apply: {<<: *pod, metadata: {name: b}}
  - settle
  - apply: {<<: *pod, metadata: {name: c}}
  - settle
  - apply: {<<: *pod, metadata: {name: d}}
  - settle
  - apply: {<<: *pod, metadata: {name: e}}
  - settle
  - apply: {<<: *pod, metadata: {name: f}}
  - settle
  - delete: {kind: Pod, selector: "!app"}
  - patch: {kind: Node, name: node-0, subresource: status, merge: {status: {allocatable: {cpu: "4", memory: 8Gi}}}}
  - apply: {<<: *pod, metadata: {name: hot}, spec: {nodeName: node-0, containers: [{name: main, image: "app:1", resources: {requests: {cpu: "1", memory: 1Mi}}}]}}
  - apply: {<<: *pod, metadata: {name: fat}, spec: {nodeName: node-1, containers: [{name: main, image: "app:1", resources: {requests: {cpu: 1m, memory: 2Gi}}}]}}
  - settle
  - apply: {<<: *pod, metadata: {name: hotter}, spec: {containers: [{name: main, image: "app:1", resources: {requests: {cpu: "1", memory: 1Mi}}}]}}
  - settle
  - delete: {kind: Pod, name: hotter}
  - settle
  - apply: {<<: *pod, metadata: {name: fatter}, spec: {containers: [{name: main, image: "app:1", resources: {requests: {cpu: 1m, memory: 2Gi}}}]}}
  - settle
