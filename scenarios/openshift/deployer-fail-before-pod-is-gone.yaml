description: >-
  A rollout is overtaken, and its deployer pod is slow to stop. If the rollout counts as failed at once, the next
  deployer starts beside that one.
cluster: {controllers: [all, openshift]}
reproduces:
  bugs: [deployer-fail-before-pod-is-gone]
  violates: one-deployer
pods:
  - {image: "web:broken", readyAfter: never}
  - {selector: openshift.io/deployer-pod-for.name, stopAfter: 5s}
steps:
  - apply: ../manifests/web-deploymentconfig.yaml
  - settle
  - patch: {kind: dc, name: web, json: [{op: replace, path: /spec/template/spec/containers/0/image, value: "web:broken"}]}
  - advance: 10s
  - patch: {kind: dc, name: web, json: [{op: replace, path: /spec/template/spec/containers/0/image, value: "web:3"}]}
  - settle
  - expect: {kind: Pod, selector: deployment=web-3, count: 3}
