description: >-
  Two controllers of one process disagree, as one has a cache of its own, and that is behind. The deployer controller
  has seen a rollout through, while the DeploymentConfig controller still waits for it to begin. With the shared cache,
  no fault could hold up the one without the other.
cluster: {controllers: [all, openshift], ownCaches: [deploymentconfig]}
steps:
  - apply: ../manifests/web-deploymentconfig.yaml
  - settle
  - hold: {process: controller-manager/deploymentconfig, kind: ReplicationController}
  - patch: {kind: dc, name: web, json: [{op: replace, path: /spec/template/spec/containers/0/image, value: "web:2"}]}
  - advance: 1m
  - expect: {kind: ReplicationController, name: web-2, match: {metadata: {annotations: {openshift.io/deployment.phase: Complete}}}}
  - expect: {kind: dc, name: web, match: {status: {latestVersion: 2, updatedReplicas: 0}}}
  - release: {process: controller-manager/deploymentconfig, kind: ReplicationController}
  - settle
  - expect: {kind: dc, name: web, match: {status: {latestVersion: 2, updatedReplicas: 3}}}
