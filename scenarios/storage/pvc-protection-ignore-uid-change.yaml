description: >
  The last pod of a deleted claim is replaced by a namesake during a gap in the watch, which shows as one update.
  Unless the new UID is noticed, nothing looks at the claim again (kubernetes#80475, fixed by #80476).
reproduces:
  bugs: [pvc-protection-ignore-uid-change]
  violates: unused-claims-go
steps:
  - apply: [../manifests/data-claim.yaml, ../manifests/writer-pod.yaml]
  - settle
  - delete: {kind: PersistentVolumeClaim, name: data}
  - settle
  - disconnect: {process: controller-manager, kind: Pod, for: 5s}
  - delete: {kind: Pod, name: writer, gracePeriod: 0}
  - apply: {apiVersion: v1, kind: Pod, metadata: {name: writer}, spec: {containers: [{name: writer, image: "writer:2"}]}}
