description: Two nodes are drained under a Deployment that has a Service and a budget.
steps:
  - apply: [../manifests/web-deployment.yaml, ../manifests/web-service.yaml, ../manifests/web-budget.yaml]
  - settle
  - drain: node-0
  - drain: node-1
  - settle
  - expect: {kind: Pod, count: 3, match: {spec: {nodeName: node-2}}}
