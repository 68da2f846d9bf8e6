description: A CronJob has its first run.
steps:
  - apply: ../manifests/report-cronjob.yaml
  - advance: 90s
