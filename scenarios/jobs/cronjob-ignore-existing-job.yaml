description: >
  A run's Job is created, and the status write after it fails. A retry that stops at AlreadyExists never records
  the run, so the concurrency policy does not know of it (kubernetes#120649).
reproduces:
  bugs: [cronjob-ignore-existing-job]
  violates: converged
steps:
  - apply: ../manifests/report-cronjob.yaml
  - fail: {verb: update, kind: CronJob, subresource: status}
  - advance: 90s
