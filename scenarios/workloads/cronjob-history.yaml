description: Short runs succeed and fail beyond the limits of their history, one of them in another time zone.
steps:
  - apply:
      - apiVersion: batch/v1
        kind: CronJob
        metadata: {name: good}
        spec:
          schedule: "1-3 9 * * *"
          timeZone: Asia/Tokyo
          successfulJobsHistoryLimit: 2
          jobTemplate: {spec: {template: {spec: &pod {restartPolicy: Never, containers: [{name: main, image: "job:1"}]}}}}
      - apiVersion: batch/v1
        kind: CronJob
        metadata: {name: bad}
        spec:
          schedule: "1,3 * * * *"
          jobTemplate: {spec: {backoffLimit: 0, template: {metadata: {annotations: {towtank/exit-code: "1"}}, spec: *pod}}}
  - advance: 4m
  - settle
  - expect: {kind: Job, count: 3}
  - patch: {kind: CronJob, name: good, merge: {spec: {successfulJobsHistoryLimit: 0}}}
  - delete: {kind: CronJob, name: bad, cascade: foreground}
  - settle
  - expect: {kind: Job, count: 0}
