description: A StatefulSet gets a new image.
steps:
  - apply:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        replicas: 2
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec: {containers: [{name: db, image: "db:1"}]}
  - settle
  - patch: {kind: StatefulSet, name: db, strategic: {spec: {template: {spec: {containers: [{name: db, image: "db:2"}]}}}}}
  - settle
  - expect: {kind: ControllerRevision, count: 2}
