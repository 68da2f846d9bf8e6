description: A restart erases a process's memory, here the back-off that a controller has built up.
steps:
  - fail: {process: replicaset, verb: create, kind: Pod, times: 1000, for: 90s}
  - apply: ../manifests/web-replicaset.yaml
  - advance: 100s
  - expect: {kind: Pod, count: 0}
  - restart: controller-manager
  - advance: 1s
  - expect: {kind: Pod, count: 3}
