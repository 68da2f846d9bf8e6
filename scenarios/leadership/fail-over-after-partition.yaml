description: >
  The leader is cut off, and exits at its renew deadline. The standby takes over; the lock is a ConfigMap, as in older clusters.
cluster: {controllerManagers: 2, leaderElection: ConfigMap}
steps:
  - apply: ../manifests/web-replicaset.yaml
  - settle
  - partition: controller-manager
  - scale: {kind: ReplicaSet, name: web, replicas: 5}
  - advance: 12s
  - expect: {kind: Pod, count: 3}
  - settle
  - expect: {kind: Pod, count: 5}
