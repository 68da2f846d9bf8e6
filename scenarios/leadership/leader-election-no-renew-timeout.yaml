description: >
  The leader's request to renew its lease hangs while its other requests go through. With no timeout on it,
  the leader is still at work when the standby takes over (kubernetes#65090, fixed by #65094).
cluster: {controllerManagers: 2}
reproduces:
  bugs: [leader-election-no-renew-timeout]
  violates: single-leader
steps:
  - apply: ../manifests/web-replicaset.yaml
  - settle
  - partition: {process: controller-manager, kind: Lease}
  - advance: 30s
  - hold: {process: controller-manager-1, kind: ReplicaSet, for: 1s}   # so that the old leader is sure to act
  - scale: {kind: ReplicaSet, name: web, replicas: 6}
  - advance: 5s
  - expect: {kind: Pod, count: 6}
