description: A Deployment is deleted, and its ReplicaSet is to stay.
steps:
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        replicas: 2
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec: {containers: [{name: web, image: "web:1"}]}
  - settle
  - delete: {kind: Deployment, name: web, cascade: orphan}
  - settle
