description: A rollout that cannot finish is overtaken by a later one, which cancels it first.
cluster: {controllers: [all, openshift]}
pods: [{stopAfter: 1s}, {image: "web:broken", readyAfter: never}]
steps:
  - apply: ../manifests/web-deploymentconfig.yaml
  - settle
  - patch: {kind: dc, name: web, json: [{op: replace, path: /spec/template/spec/containers/0/image, value: "web:broken"}]}
  - advance: 10s
  - patch: {kind: dc, name: web, json: [{op: replace, path: /spec/template/spec/containers/0/image, value: "web:3"}]}
  - settle
  - expect: {kind: Pod, selector: app=web, count: 3, match: {spec: {containers: [{name: web, image: "web:3"}]}}}
