description: The events of a broken watch are lost. The informer backs off, relists, and only then sees that the pods are gone.
steps:
  - apply: ../manifests/web-replicaset.yaml
  - settle
  - delete: {kind: Pod, selector: app=web, gracePeriod: 0}
  - disconnect: {process: controller-manager, kind: Pod}
  - advance: 500ms
  - expect: {kind: Pod, count: 0}
  - expect: {kind: ReplicaSet, name: web, match: {status: {readyReplicas: 3}}}
  - advance: 2s
  - expect: {kind: Pod, count: 3}
