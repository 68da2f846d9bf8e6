description: >
  A pod is deleted during a gap in the watch, so the informer learns of it only from the relist, as a tombstone.
  A handler that drops tombstones leaves the pod's address in the Endpoints (kubernetes#47597, fixed by #47788).
reproduces:
  bugs: [endpoints-ignore-pod-tombstone]
  violates: endpoints-current
steps:
  - apply: [../manifests/web-pods.yaml, ../manifests/web-service.yaml]
  - settle
  - disconnect: {process: controller-manager, kind: Pod, for: 5s}
  - delete: {kind: Pod, name: web-a}
  - settle
