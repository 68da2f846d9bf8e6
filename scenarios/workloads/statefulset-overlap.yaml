description: Two StatefulSets share a selector.
steps:
  - apply:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: blue}
      spec:
        replicas: 2
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec: {containers: [{name: db, image: "db:1"}]}
  - apply:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: green}
      spec:
        replicas: 1
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec: {containers: [{name: db, image: "db:1"}]}
  - settle
