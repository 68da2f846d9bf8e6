description: The controller manager dies in the middle of a reconcile. Its successor finishes the work.
steps:
  - crash: {process: controller-manager, after: {verb: create, kind: Pod, nth: 2}}
  - apply: ../manifests/web-replicaset.yaml
  - settle
  - expect: {kind: Pod, count: 2}
  - expect: {kind: ReplicaSet, name: web, match: {status: {replicas: 0}}}
  - start: controller-manager
  - settle
  - expect: {kind: ReplicaSet, name: web, match: {status: {readyReplicas: 3}}}
