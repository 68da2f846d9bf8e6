description: A quota refuses a Deployment's next ReplicaSet, and most of the pods of another. A third Deployment finds its set.
ignore: [quota-recount-from-stale-cache]
steps:
  - apply:
      - {apiVersion: v1, kind: ResourceQuota, metadata: {name: few}, spec: {hard: {count/replicasets.apps: "1", pods: "2"}}}
      - &web
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web}
        spec:
          replicas: 12
          selector: {matchLabels: {app: web}}
          template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "web:1"}]}}
  - advance: 1s
  - expect: {kind: Deployment, match: {status: {conditions: [{type: ReplicaFailure, reason: FailedCreate}]}}}
  - patch: {kind: Deployment, name: web, merge: {spec: {template: {metadata: {labels: {version: "2"}}}}}}
  - advance: 1s
  - expect: {kind: Deployment, match: {status: {conditions: [{type: Progressing, status: "False", reason: ReplicaSetCreateError}]}}}
  - delete: {kind: Deployment, name: web, cascade: orphan}
  - advance: 1s
  - pause: {process: deployment, for: 1s, after: {process: deployment, verb: update, kind: Deployment}}
  - apply: *web
  - advance: 500ms
  - expect: {kind: Deployment, match: {status: {conditions: [{type: Progressing, reason: FoundNewReplicaSet}]}}}
  - patch: {kind: ResourceQuota, name: few, merge: {spec: {hard: {count/replicasets.apps: "2"}}}}
  - scale: {kind: Deployment, name: web, replicas: 2}
  - settle
  - patch: {kind: Deployment, name: web, merge: {spec: {template: {metadata: {labels: {version: "2"}}}}}}
  - settle
  - delete: {kind: ResourceQuota, name: few}
  - settle
  - delete: {kind: Deployment, name: web}
  - settle
