description: Nodes come and go, and the cloud's routes follow their pod CIDRs. A route to elsewhere is left alone.
cluster: {controllers: [all, cloud]}
steps:
  - apply: {apiVersion: cloud.towtank.dev/v1, kind: CloudRoute, metadata: {name: office}, spec: {destination: 192.168.0.0/24, node: gateway}}
  - settle
  - removeNode: node-0
  - addNode: {name: spare, count: 2}
  - settle
  - removeNode: spare-0
  - settle
  - expect: {kind: CloudRoute, count: 4, that: "items.all(it, it.spec.node in ['gateway', 'node-1', 'node-2', 'spare-1'])"}
