description: A paused rollout with equal sets is scaled up and down, is overtaken twice, and goes back and forth.
steps:
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        replicas: 4
        strategy: {rollingUpdate: {maxSurge: 2, maxUnavailable: 1}}
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web, version: "1"}, annotations: {towtank/ready-after: 10s}}
          spec: {containers: [{name: web, image: "web:1"}]}
  - settle
  - patch: {kind: Deployment, name: web, merge: {spec: {template: {metadata: {labels: {version: "2"}}}}}}
  - advance: 2s
  - patch: {kind: Deployment, name: web, merge: {spec: {paused: true, replicas: 5}}}
  - settle
  - expect: {kind: ReplicaSet, selector: version=2, match: {spec: {replicas: 4}}}
  - scale: {kind: Deployment, name: web, replicas: 6}
  - settle
  - scale: {kind: Deployment, name: web, replicas: 5}
  - settle
  - patch: {kind: Deployment, name: web, merge: {spec: {paused: false, template: {metadata: {labels: {version: "3"}}}}}}
  - settle
  - patch: {kind: Deployment, name: web, merge: {spec: {template: {metadata: {labels: {version: "1"}}}}}}
  - advance: 12s
  - patch: {kind: Deployment, name: web, merge: {spec: {template: {metadata: {labels: {version: "2"}}}}}}
  - advance: 2s
  - patch: {kind: Deployment, name: web, merge: {spec: {template: {metadata: {labels: {version: "1"}}}}}}
  - settle
