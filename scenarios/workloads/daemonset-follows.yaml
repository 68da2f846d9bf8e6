description: One node at a time comes to need a daemon pod, or must lose it, and each change must wake the DaemonSet by itself.
steps:
  - apply:
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: agent}
      spec:
        selector: {matchLabels: {app: agent}}
        template:
          metadata: {labels: {app: agent}}
          spec: {nodeSelector: {edge: "true"}, containers: [{name: agent, image: "agent:1"}]}
  - settle
  - patch: {kind: Node, name: node-0, merge: &edge {metadata: {labels: {edge: "true"}}}}
  - settle
  - patch: {kind: Node, name: node-1, merge: *edge}
  - settle
  - patch: {kind: Node, name: node-0, merge: &inner {metadata: {labels: {edge: null}}}}
  - settle
  - patch: {kind: Node, name: node-1, merge: *inner}
  - settle
  - pause: {process: scheduler, for: 10s}
  - patch: {kind: Node, name: node-2, merge: *edge}
  - advance: 1s
  - delete: {kind: Node, name: node-2}
  - settle
  - expect: {kind: Pod, count: 0}
