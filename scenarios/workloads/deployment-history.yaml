description: A Deployment is changed and scaled while it is paused, is resumed, and outgrows its history.
steps:
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        replicas: 1
        revisionHistoryLimit: 2
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec: {containers: [{name: web, image: "web:1"}]}
  - settle
  - patch: {kind: Deployment, name: web, merge: {spec: {paused: true, template: {metadata: {labels: {version: "2"}}}}}}
  - settle
  - scale: {kind: Deployment, name: web, replicas: 2}
  - settle
  - expect: {kind: ReplicaSet, count: 1, match: {spec: {replicas: 2}}}
  - patch: {kind: Deployment, name: web, merge: {spec: {paused: false}}}
  - settle
  - patch: {kind: Deployment, name: web, merge: {spec: {template: {metadata: {labels: {version: "3"}}}}}}
  - settle
  - patch: {kind: Deployment, name: web, merge: {spec: {template: {metadata: {labels: {version: "4"}}}}}}
  - settle
  - expect: {kind: ReplicaSet, count: 3}
  - patch: {kind: Deployment, name: web, merge: {spec: {paused: true, revisionHistoryLimit: 0}}}
  - settle
  - expect: {kind: ReplicaSet, count: 1}
  - patch: {kind: Deployment, name: web, merge: {spec: {paused: false, progressDeadlineSeconds: 2147483647}}}
  - settle
  - delete: {kind: ReplicaSet, selector: app=web}
  - settle
  - delete: {kind: Deployment, name: web, cascade: foreground}
  - settle
  - expect: {kind: Pod, count: 0}
