description: Budgets of every form cover the pods of several workloads, which are evicted, turn unready and are scaled.
steps:
  - apply:
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web}
        spec:
          replicas: 3
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}, annotations: {towtank/ready-after: 2s}}
            spec: &spec {containers: [{name: main, image: "app:1"}]}
      - apiVersion: apps/v1
        kind: StatefulSet
        metadata: {name: db}
        spec: {replicas: 3, selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}, annotations: {towtank/stop-after: 2s}}, spec: *spec}}
      - {apiVersion: v1, kind: Pod, metadata: {name: bare, labels: {app: web}}, spec: *spec}
      - {apiVersion: batch/v1, kind: Job, metadata: {name: work}, spec: {template: {metadata: {labels: {app: work}}, spec: {<<: *spec, restartPolicy: Never}}}}
      - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 50%, selector: {matchLabels: {app: web}}}}
      - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: db}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: db}}}}
      - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: none}, spec: {maxUnavailable: 10%, selector: {matchLabels: {app: none}}}}
  - settle
  - evict: db-2
  - evict: bare
  - settle
  - patch: {kind: Pod, name: db-0, merge: {metadata: {annotations: {towtank/ready-after: never}}}}
  - scale: {kind: Deployment, name: web, replicas: 1}
  - settle
  - evict: db-1
    refused: 429
  - patch: {kind: PodDisruptionBudget, name: db, merge: {spec: {maxUnavailable: 100%}}}
  - patch: {kind: PodDisruptionBudget, name: none, merge: {spec: {selector: {matchLabels: {app: work}}}}}
  - settle
  - expect: {kind: PodDisruptionBudget, name: none, match: {status: {conditions: [{reason: SyncFailed, type: DisruptionAllowed, message: jobs.batch does not implement the scale subresource}]}}}
