description: >
  The controller manager crashes after it creates a run's Job, and before it records that. Only a name made from
  the scheduled time keeps its successor from making a second one (kubernetes#25595, fixed by #30420).
reproduces:
  bugs: [cronjob-random-job-names]
  violates: one-job-per-run
steps:
  - apply: ../manifests/report-cronjob.yaml
  - restart: {process: controller-manager, after: {verb: create, kind: Job}}
  - advance: 90s
  - expect: {kind: Job, count: 1}
