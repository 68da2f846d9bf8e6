description: A CronJob that is resumed makes up only for the latest of the runs that it has missed, and loses a running Job.
steps:
  - apply:
      apiVersion: batch/v1
      kind: CronJob
      metadata: {name: report}
      spec:
        schedule: "*/10 * * * *"
        suspend: true
        concurrencyPolicy: Forbid
        jobTemplate:
          spec:
            template:
              metadata: {annotations: {towtank/exit-after: never}}
              spec: {restartPolicy: Never, containers: [{name: main, image: "job:1"}]}
  - advance: 55m
  - patch: {kind: CronJob, name: report, merge: {spec: {suspend: false}}}
  - advance: 1m
  - expect: {kind: CronJob, match: {status: {lastScheduleTime: "2025-01-01T00:50:00Z"}}}
  - advance: 35m
  - delete: {kind: Job, name: report-28928210}
  - advance: 1m
  - expect: {kind: CronJob, match: {status: {lastScheduleTime: "2025-01-01T01:30:00Z"}}}
