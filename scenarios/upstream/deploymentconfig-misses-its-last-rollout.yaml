description: >
  A DeploymentConfig is rolled back before its cache shows the rollout that it has just created. So it does not cancel
  that, and the two deployers run side by side. This follows from OpenShift's source; no OpenShift has been run.
cluster: {controllers: [all, openshift]}
reproduces: {violates: one-deployer}
steps:
  - apply: ../manifests/web-deploymentconfig.yaml
  - settle
  - hold: {process: controller-manager, kind: ReplicationController, for: 5s}
  - patch: {kind: dc, name: web, json: [{op: replace, path: /spec/template/spec/containers/0/image, value: "web:2"}]}
  - advance: 1s
  - rollout: {undo: dc/web}
  - settle
