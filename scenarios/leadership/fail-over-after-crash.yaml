description: >
  The leader dies. The standby waits out the lease and takes over.
cluster: {controllerManagers: 2}
steps:
  - apply: ../manifests/web-replicaset.yaml
  - settle
  - crash: controller-manager
  - scale: {kind: ReplicaSet, name: web, replicas: 5}
  - advance: 12s
  - expect: {kind: Pod, count: 3}
  - settle
  - expect: {kind: Pod, count: 5}
