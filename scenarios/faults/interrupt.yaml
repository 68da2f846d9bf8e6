description: >
  A watch ends, and the server is too busy for the next. The informer backs off and resumes from its last event, so it
  misses nothing and lists nothing.
steps:
  - apply: ../manifests/web-replicaset.yaml
  - settle
  - interrupt: {process: controller-manager, kind: Pod, for: 500ms}
  - delete: {kind: Pod, selector: app=web, gracePeriod: 0}
  - advance: 700ms
  - expect: {kind: Pod, count: 0}
  - advance: 2s
  - expect: {kind: Pod, count: 3}
