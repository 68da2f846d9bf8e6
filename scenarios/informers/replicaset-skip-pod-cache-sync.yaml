description: >
  After a restart the list of ReplicaSets arrives before the list of pods. A controller that does not wait
  for both finds every set empty (kubernetes#10147).
reproduces:
  bugs: [replicaset-skip-pod-cache-sync]
  violates: no-surplus-pods
steps:
  - apply: ../manifests/web-replicaset.yaml
  - settle
  - hold: {process: controller-manager, kind: Pod, for: 5s}
  - restart: controller-manager
  - settle
  - expect: {kind: Pod, count: 3}
