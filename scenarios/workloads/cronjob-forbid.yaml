description: A CronJob whose runs outlast its interval, and must not overlap.
steps:
  - apply:
      apiVersion: batch/v1
      kind: CronJob
      metadata: {name: report}
      spec:
        schedule: "* * * * *"
        concurrencyPolicy: Forbid
        jobTemplate:
          spec:
            template:
              metadata: {labels: {app: report}, annotations: {towtank/exit-after: 90s}}
              spec: {restartPolicy: Never, containers: [{name: report, image: "report:1"}]}
  - advance: 3m30s
