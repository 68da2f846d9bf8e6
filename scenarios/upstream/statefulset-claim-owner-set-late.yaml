description: >
  A claim is created with no owner, and gets one only from a sync that finds it in the cache. If the set is
  deleted before then, the claim stays in spite of `whenDeleted: Delete` (kubernetes#142130).
reproduces: {violates: claims-follow-policy}
steps:
  - settle
  - hold: {process: controller-manager, kind: PersistentVolumeClaim}
  - apply: ../manifests/db-statefulset.yaml
  - advance: 1s
  - delete: {kind: StatefulSet, name: db}
  - settle
