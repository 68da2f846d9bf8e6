description: >
  The controller manager restarts, which erases its expectations, and lists from an API server that has not seen
  the daemon pod. It gives the node a second one (kubernetes#54096).
cluster: {nodes: 1, apiServers: 2}
reproduces: {violates: no-surplus-pods}
steps:
  - settle
  - freeze: {server: apiserver-1, after: {verb: create, kind: ControllerRevision}}
  - apply: ../manifests/agent-daemonset.yaml
  - settle
  - route: {process: controller-manager, to: apiserver-1}
  - restart: controller-manager
  - settle
