description: A load balancer follows its Service's ports, type and deletion, and the nodes that may take traffic.
cluster: {controllers: [all, cloud]}
steps:
  - apply: ../manifests/web-balancer.yaml
  - settle
  - expect: {kind: CloudLoadBalancer, count: 1, that: "items[0].spec.nodes == ['node-0', 'node-1', 'node-2']"}
  - patch: {kind: Node, name: node-1, merge: {metadata: {labels: {node.kubernetes.io/exclude-from-external-load-balancers: ""}}}}
  - patch: {kind: Service, name: web, json: [{op: replace, path: /spec/ports/0/port, value: 8080}]}
  - settle
  - expect: {kind: CloudLoadBalancer, count: 1, that: "items[0].spec.nodes == ['node-0', 'node-2'] && items[0].spec.ports[0].port == 8080"}
  - patch: {kind: Service, name: web, merge: {spec: {type: NodePort}}}
  - settle
  - patch: {kind: Service, name: web, merge: {spec: {type: LoadBalancer}}}
  - settle
  - delete: {kind: Service, name: web}
  - settle
  - expect: {kind: Service, name: web, count: 0}
