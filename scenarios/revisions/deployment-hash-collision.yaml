name: deployment-hash-collision
description: >
  Two templates have the same hash, so the second one's ReplicaSet wants a name that is taken. Without a
  collision count to change the hash, the rollout never starts (kubernetes#29735, fixed by #44774).
reproduces:
  bugs: [deployment-no-hash-collision-count]
  violates: converged
steps:
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec: {containers: [{name: web, image: "web:3f4befb"}]}
  - settle
  - patch:
      kind: Deployment
      name: web
      strategic: {spec: {template: {spec: {containers: [{name: web, image: "web:1f70f88"}]}}}}
