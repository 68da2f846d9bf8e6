description: >
  The revision cache lags, so a second sync creates the set's revision again. If a taken name always counts as a
  hash collision, it stores a copy under another (kubernetes#55159, fixed by #67039).
reproduces:
  bugs: [statefulset-revision-no-compare-on-exists]
  violates: unique-revisions
steps:
  - settle
  - hold: {process: controller-manager, kind: ControllerRevision}
  - apply: ../manifests/db-statefulset.yaml
  - settle
  - expect: {kind: ControllerRevision, count: 1}
