description: >
  A user takes a finished Job away from its CronJob, to keep it. A controller that goes by who created the Job
  deletes it as old history all the same (kubernetes#24946, fixed by #42177).
reproduces:
  bugs: [cronjob-ignore-controller-ref]
  violates: own-jobs-only
steps:
  - apply: ../manifests/report-cronjob.yaml
  - advance: 90s
  - patch: {kind: Job, name: report-28928161, merge: {metadata: {ownerReferences: null}}}
  - advance: 2m
  - expect: {kind: Job, count: 2}
