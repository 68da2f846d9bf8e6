description: Nodes of one zone fail until most of it is down, and then all the others do.
cluster: {nodes: 4}
steps:
  - patch: {kind: Node, name: node-1, merge: &zone {metadata: {labels: {topology.kubernetes.io/zone: shared}}}}
  - patch: {kind: Node, name: node-0, merge: *zone}
  - patch: {kind: Node, name: node-2, merge: *zone}
  - patch: {kind: Node, name: node-3, merge: *zone}
  - settle
  - crash: node-0
  - crash: node-1
  - advance: 90s
  - expect: {kind: Node, that: "size(items.filter(it, has(it.spec.taints) && it.spec.taints.exists(t, t.effect == 'NoExecute'))) == 2"}
  - crash: node-2
  - advance: 90s
  - expect: {kind: Node, name: node-2, that: "items[0].spec.taints.all(it, it.effect == 'NoSchedule')"}
  - crash: node-3
  - advance: 90s
  - expect: {kind: Node, that: "items.all(node, node.spec.taints.all(it, it.effect == 'NoSchedule'))"}
  - start: node-2
  - start: node-3
  - advance: 90s
  - expect: {kind: Node, that: "size(items.filter(it, has(it.spec.taints) && it.spec.taints.exists(t, t.effect == 'NoExecute'))) == 2"}
