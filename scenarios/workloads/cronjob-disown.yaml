description: A finished Job is taken from its CronJob, to be kept.
steps:
  - apply:
      apiVersion: batch/v1
      kind: CronJob
      metadata: {name: report}
      spec:
        schedule: "* * * * *"
        successfulJobsHistoryLimit: 1
        jobTemplate:
          spec:
            template:
              metadata: {labels: {app: report}, annotations: {towtank/exit-after: 1s}}
              spec: {restartPolicy: Never, containers: [{name: report, image: "report:1"}]}
  - advance: 90s
  - patch: {kind: Job, name: report-28928161, merge: {metadata: {ownerReferences: null}}}
  - advance: 2m
