description: >
  A pod and its claim are deleted while the claim cache lags, so the pod comes back for a claim that is gone.
  Unless a later sync creates the claim again, the pod is pending for ever (kubernetes#74374, fixed by #113270).
reproduces:
  bugs: [statefulset-no-claim-for-pending-pod]
  violates: converged
steps:
  - apply: ../manifests/db-statefulset.yaml
  - settle
  - hold: {process: controller-manager, kind: PersistentVolumeClaim}
  - delete: {kind: PersistentVolumeClaim, name: data-db-0}
  - delete: {kind: Pod, name: db-0}
  - settle
  - expect: {kind: Pod, name: db-0, match: {status: {phase: Pending}}}
  - release: {process: controller-manager, kind: PersistentVolumeClaim}
  - settle
  - patch: {kind: StatefulSet, name: db, merge: {metadata: {annotations: {note: sync-again}}}}
