description: A DeploymentConfig rolls out a second version within its surge, is scaled, and is rolled back.
cluster: {controllers: [all, openshift]}
pods: [{selector: app=web, readyAfter: 2s}]
invariants:
  - name: within-surge
    kind: ReplicationController
    always: items.map(it, it.spec.replicas).sum() <= 4
steps:
  - apply: ../manifests/web-deploymentconfig.yaml
  - settle
  - expect: {kind: ReplicationController, name: web-1, match: {status: {readyReplicas: 3}}}
  - patch: {kind: dc, name: web, json: [{op: replace, path: /spec/template/spec/containers/0/image, value: "web:2"}]}
  - settle
  - expect: {kind: Pod, selector: app=web, count: 3, match: {spec: {containers: [{name: web, image: "web:2"}]}}}
  - scale: {kind: dc, name: web, replicas: 2}
  - settle
  - rollout: {undo: dc/web}
  - settle
  - expect: {kind: Pod, selector: deployment=web-3, count: 2, match: {spec: {containers: [{name: web, image: "web:1"}]}}}
  - expect: {kind: dc, name: web, match: {status: {latestVersion: 3, replicas: 2, availableReplicas: 2}}}
