description: >
  A run's Job is created, and the status write after it fails. Each retry meets AlreadyExists and looks for the Job in no
  namespace, so the run is never recorded, and the concurrency policy does not know of it (kubernetes#136918).
reproduces: {violates: converged}
steps:
  - apply: ../manifests/report-cronjob.yaml
  - patch: {kind: CronJob, name: report, merge: {spec: {schedule: "1 * * * *"}}}
  - fail: {verb: update, kind: CronJob, subresource: status}
  - advance: 90s
