description: >
  The EndpointSlice cache lags, so a second sync of a Service sees no slice. Unless the controller waits for its cache
  to show the one that it wrote, it creates another with the same pods (kubernetes#92928, fixed by #99345).
reproduces:
  bugs: [endpointslice-no-stale-check]
  violates: one-slice-per-pod
steps:
  - apply: ../manifests/web-deployment.yaml
  - settle
  - hold: {process: controller-manager, kind: EndpointSlice, for: 5s}
  - apply: ../manifests/web-service.yaml
  - advance: 1s
  - scale: {kind: Deployment, name: web, replicas: 4}
  - settle
  - expect: {kind: EndpointSlice, count: 1, that: "size(items[0].endpoints) == 4"}
