description: A rollout to pods that never get ready passes its deadline, is scaled in proportion, and is overtaken by a good one.
steps:
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        replicas: 4
        progressDeadlineSeconds: 30
        strategy: {rollingUpdate: {maxSurge: 2, maxUnavailable: 1}}
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec: {containers: [{name: web, image: "web:1"}]}
  - settle
  - patch: {kind: Deployment, name: web, merge: {spec: {template: {metadata: {annotations: {towtank/ready-after: never}}}}}}
  - settle
  - scale: {kind: Deployment, name: web, replicas: 9}
  - settle
  - scale: {kind: Deployment, name: web, replicas: 5}
  - settle
  - patch: {kind: Deployment, name: web, merge: {spec: {paused: true}}}
  - scale: {kind: Deployment, name: web, replicas: 7}
  - settle
  - patch: {kind: Deployment, name: web, merge: {spec: {paused: false, template: {metadata: {annotations: {towtank/ready-after: 1s}}}}}}
  - settle
  - expect: {kind: Deployment, name: web, match: {status: {updatedReplicas: 7, availableReplicas: 7}}}
