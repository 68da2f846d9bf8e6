description: >
  The controller manager restarts against an API server whose cache is from before it created its pods. Its first
  list accepts data of any age, and a restart has erased its expectations (kubernetes#59848).
cluster: {apiServers: 2, streamingLists: false}
reproduces: {violates: no-surplus-pods}
steps:
  - settle
  - apply: ../manifests/web-replicaset.yaml
  - freeze: apiserver-1
  - settle
  - route: {process: controller-manager, to: apiserver-1}
  - restart: controller-manager
  - settle
