description: A broken watch is back within two seconds, and lists that fail are tried again after longer and longer waits.
steps:
  - apply: ../manifests/web-replicaset.yaml
  - settle
  - disconnect: {process: controller-manager, kind: ReplicaSet}
  - fail: {process: reflector, verb: list, kind: ReplicaSet, times: 3}
  - scale: {kind: ReplicaSet, name: web, replicas: 4}
  - advance: 11s
  - expect: {kind: Pod, count: 3}
  - advance: 14s
  - expect: {kind: Pod, count: 4}
  - advance: 3m
  - disconnect: {process: controller-manager, kind: ReplicaSet}
  - scale: {kind: ReplicaSet, name: web, replicas: 5}
  - advance: 2s
  - expect: {kind: Pod, count: 5}
