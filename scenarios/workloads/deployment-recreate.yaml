description: Under Recreate the new pods wait for old ones that are slow to stop. Then it is scaled to nothing, changed, and scaled up.
steps:
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        replicas: 2
        strategy: {type: Recreate}
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}, annotations: {towtank/stop-after: 3s}}
          spec: {containers: [{name: web, image: "web:1"}]}
  - settle
  - patch: {kind: Deployment, name: web, strategic: {spec: {template: {spec: {containers: [{name: web, image: "web:2"}]}}}}}
  - settle
  - patch: {kind: Deployment, name: web, strategic: {spec: {template: {spec: {containers: [{name: web, image: "web:1"}]}}}}}
  - settle
  - scale: {kind: Deployment, name: web, replicas: 0}
  - settle
  - patch: {kind: Deployment, name: web, strategic: {spec: {template: {spec: {containers: [{name: web, image: "web:3"}]}}}}}
  - settle
  - scale: {kind: Deployment, name: web, replicas: 3}
  - settle
  - expect: {kind: Pod, count: 3, match: {spec: {containers: [{name: web, image: "web:3"}]}}}
