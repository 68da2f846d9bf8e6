description: >
  Pods are created and deleted within a gap in the watch, so no event ever settles the expectations. They expire
  after five minutes, but only a sync can notice that, and the next one is the resync (kubernetes#129795 explains the expiry).
reproduces: {violates: converged}
steps:
  - settle
  - disconnect: {process: controller-manager, kind: Pod}
  - apply: ../manifests/web-replicaset.yaml
  - advance: 100ms
  - delete: {kind: Pod, selector: app=web}
  - advance: 1h
