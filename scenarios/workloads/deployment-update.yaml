description: A Deployment gets a new image.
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
  - patch: {kind: Deployment, name: web, strategic: {spec: {template: {spec: {containers: [{name: web, image: "web:2"}]}}}}}
  - settle
  - expect: {kind: Deployment, name: web, match: {status: {updatedReplicas: 2, availableReplicas: 2}}}
