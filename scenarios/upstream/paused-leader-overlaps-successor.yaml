description: >
  Nothing fences off a leader that was paused. It resumes with caches of different ages, and has until its
  renew deadline to act on them (kubernetes#67651).
cluster: {controllerManagers: 2}
reproduces: {violates: no-surplus-pods}
steps:
  - apply: ../manifests/web-replicaset.yaml
  - settle
  - pause: controller-manager
  - scale: {kind: ReplicaSet, name: web, replicas: 5}
  - settle
  - hold: {process: controller-manager, kind: Pod, for: 1s}
  - resume: controller-manager
  - settle
