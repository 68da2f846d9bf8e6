description: >
  A claim is deleted under a running pod that the controller's cache does not show yet.
  Only a live list of pods keeps the claim from going (kubernetes#75980, fixed by #80492).
reproduces:
  bugs: [pvc-protection-cache-only]
  violates: used-claims-stay
steps:
  - apply: ../manifests/data-claim.yaml
  - settle
  - hold: {process: controller-manager, kind: Pod}
  - apply: ../manifests/writer-pod.yaml
  - settle
  - expect: {kind: Pod, name: writer, match: {status: {phase: Running}}}
  - delete: {kind: PersistentVolumeClaim, name: data}
  - settle
  - expect: {kind: PersistentVolumeClaim, name: data}
