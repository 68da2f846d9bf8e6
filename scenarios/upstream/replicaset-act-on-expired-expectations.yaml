description: >
  Expectations expire after five minutes, in case an event was lost. If the pod cache is only that far behind,
  the next sync creates the pods again (kubernetes#129795).
reproduces: {violates: no-surplus-pods}
steps:
  - settle
  - hold: {process: controller-manager, kind: Pod}
  - apply: ../manifests/web-replicaset.yaml
  - advance: 6m
  - patch: {kind: ReplicaSet, name: web, merge: {metadata: {annotations: {note: sync-again}}}}
  - settle
