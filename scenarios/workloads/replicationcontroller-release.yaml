description: A ReplicationController waits for its pods to be available, lets a relabelled one go, and takes it back.
steps:
  - apply:
      - {apiVersion: v1, kind: Pod, metadata: {name: stray, labels: {app: web}}, spec: &spec {containers: [{name: web, image: "web:1"}]}}
      - apiVersion: v1
        kind: ReplicationController
        metadata: {name: web}
        spec: {replicas: 3, minReadySeconds: 3, selector: {app: web}, template: {metadata: {labels: {app: web}}, spec: *spec}}
  - settle
  - patch: {kind: Pod, name: stray, merge: {metadata: {labels: {app: debug}}}}
  - settle
  - patch: {kind: Pod, name: stray, merge: {metadata: {labels: {app: web}}}}
  - settle
  - expect: {kind: Pod, count: 3}
  - delete: {kind: ReplicationController, name: web, cascade: orphan}
  - settle
