description: A ReplicaSet reports that its creates are refused, backs off, and recovers.
steps:
  - fail: {process: controller-manager, verb: create, kind: Pod, code: 403, times: 10}
  - apply: ../manifests/web-replicaset.yaml
  - advance: 100ms
  - expect: {kind: Pod, count: 0}
  - expect:
      kind: ReplicaSet
      name: web
      match: {status: {conditions: [{type: ReplicaFailure, reason: FailedCreate}]}}
  - settle
  - expect: {kind: ReplicaSet, name: web, match: {status: {readyReplicas: 3, conditions: []}}}
