description: A Deployment of two pods grows to five.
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
  - scale: {kind: Deployment, name: web, replicas: 5}
  - settle
  - expect: {kind: Deployment, match: {status: {availableReplicas: 5}}}
