description: >
  A Deployment is deleted so as to orphan its ReplicaSet. A controller whose cache shows the orphan but not yet the
  deletion adopts it again, for an owner that is gone (kubernetes#42639, fixed by #42938).
cluster: {apiServers: 2}
reproduces:
  bugs: [adopt-without-deletion-recheck]
  violates: orphans-survive
steps:
  - apply: ../manifests/web-deployment.yaml
  - settle
  - freeze: apiserver-1
  - delete: {kind: Deployment, name: web, cascade: orphan}
  - settle
  # The garbage collector shares the controller's caches, so they can lag behind its work only after a restart.
  - route: {process: controller-manager, to: apiserver-1}
  - restart: controller-manager
  - settle
  - hold: {process: controller-manager, kind: Deployment, for: 1s}
  - thaw: apiserver-1
  - settle
  - expect: {kind: Pod, count: 3}
