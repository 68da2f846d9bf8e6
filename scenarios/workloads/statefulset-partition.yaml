description: A StatefulSet's update is held at a partition, and the pod below it is deleted.
steps:
  - apply:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        replicas: 2
        updateStrategy: {rollingUpdate: {partition: 1}}
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec: {containers: [{name: db, image: "db:1"}]}
  - settle
  - patch: {kind: StatefulSet, name: db, strategic: {spec: {template: {spec: {containers: [{name: db, image: "db:2"}]}}}}}
  - settle
  - delete: {kind: Pod, name: db-0}
  - settle
  - expect: {kind: Pod, name: db-0, match: {spec: {containers: [{name: db, image: "db:1"}]}}}
