description: Slow pods come, are updated and go in order, under a partition and a short history, while one of them is lost.
steps:
  - apply:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        replicas: 3
        serviceName: db
        minReadySeconds: 2
        revisionHistoryLimit: 1
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}, annotations: {towtank/ready-after: 1s, towtank/stop-after: 1s}}
          spec: {containers: [{name: db, image: "db:1"}]}
  - settle
  - patch: {kind: StatefulSet, name: db, merge: {spec: {updateStrategy: {rollingUpdate: {partition: 2}}, template: {metadata: {labels: {version: "2"}}}}}}
  - settle
  - delete: {kind: Pod, name: db-1}
  - settle
  - patch: {kind: StatefulSet, name: db, merge: {spec: {updateStrategy: {rollingUpdate: {partition: 0}}}}}
  - settle
  - patch: {kind: StatefulSet, name: db, merge: {spec: {replicas: 1, template: {metadata: {labels: {version: "3"}}}}}}
  - settle
  - patch: {kind: StatefulSet, name: db, merge: {spec: {template: {metadata: {labels: {version: "2"}}}}}}
  - settle
  - patch: {kind: Pod, name: db-0, merge: {spec: {activeDeadlineSeconds: 1}}}
  - settle
  - expect: {kind: StatefulSet, name: db, match: {status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1}}}
