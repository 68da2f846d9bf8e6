description: >
  A pod's add event is still queued when the watch breaks and the pod is deleted. A relist that compares only with
  the cache makes no tombstone, so the pod stays cached for ever (kubernetes#115658, fixed by #115620).
reproduces:
  bugs: [informer-replace-ignores-queued-items]
  violates: converged
steps:
  - pause: {process: informer, after: {verb: create, kind: Pod}}
  - apply: ../manifests/web-replicaset.yaml
  - settle
  - delete: {kind: Pod, selector: app=web}
  - disconnect: {process: controller-manager, kind: Pod}
  - settle
  - resume: informer
