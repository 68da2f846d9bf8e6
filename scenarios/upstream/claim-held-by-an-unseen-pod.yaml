description: >
  A pod comes and goes within a gap in the watch. Meanwhile a live list shows that it uses a deleted claim. Only the
  pod's events would bring that claim up again, so it stays protected until the resync.
reproduces: {violates: unused-claims-go}
steps:
  - apply: ../manifests/data-claim.yaml
  - settle
  - disconnect: {process: controller-manager, kind: Pod}
  - apply: ../manifests/writer-pod.yaml
  - advance: 100ms
  - delete: {kind: PersistentVolumeClaim, name: data}
  - advance: 100ms
  - delete: {kind: Pod, name: writer}
  - advance: 1h
