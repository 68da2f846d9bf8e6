description: A Deployment rolls out under a quota that just has room for its surge, and then asks for more than it allows.
steps:
  - apply: {apiVersion: v1, kind: ResourceQuota, metadata: {name: room}, spec: {hard: {pods: 4}}}
  - apply: ../manifests/web-deployment.yaml
  - settle
  - patch: {kind: Deployment, name: web, strategic: {spec: {template: {spec: {containers: [{name: web, image: "web:2"}]}}}}}
  - settle
  - scale: {kind: Deployment, name: web, replicas: 6}
  - settle
