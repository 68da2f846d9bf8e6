description: Pods that take time to become available are rolled by numbers, rolled back by percentages, and then without surge.
steps:
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web, annotations: {team: shop}}
      spec:
        replicas: 4
        minReadySeconds: 2
        strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 1}}
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}, annotations: {towtank/ready-after: 2s}}
          spec: {containers: [{name: web, image: "web:1"}]}
  - settle
  - patch: {kind: Deployment, name: web, strategic: {spec: {template: {spec: {containers: [{name: web, image: "web:2"}]}}}}}
  - settle
  - patch:
      kind: Deployment
      name: web
      strategic:
        metadata: {annotations: {team: platform}}
        spec:
          minReadySeconds: 1
          strategy: {rollingUpdate: {maxSurge: 30%, maxUnavailable: 20%}}
          template: {spec: {containers: [{name: web, image: "web:1"}]}}
  - settle
  - expect: {kind: ReplicaSet, count: 2}
  - patch:
      kind: Deployment
      name: web
      strategic:
        spec:
          strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}}
          template: {spec: {containers: [{name: web, image: "web:2"}]}}
  - settle
  - expect: {kind: Deployment, name: web, match: {status: {updatedReplicas: 4, availableReplicas: 4}}}
