description: The controller manager leaves a frozen API server and catches up. The scheduler stays, and sees nothing.
cluster: {apiServers: 2}
steps:
  - settle
  - freeze: apiserver-0
  - apply: ../manifests/web-replicaset.yaml
  - route: {process: controller-manager, to: apiserver-1}
  - settle
  - expect: {kind: Pod, count: 3, match: {status: {phase: Pending}}}
