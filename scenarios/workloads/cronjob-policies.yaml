description: Slow runs overlap, are skipped or are replaced, and are then suspended past a starting deadline.
steps:
  - apply:
      - apiVersion: batch/v1
        kind: CronJob
        metadata: {name: allow}
        spec: &spec
          schedule: "* * * * *"
          jobTemplate:
            metadata: {labels: {app: report}, annotations: {team: shop}}
            spec:
              template:
                metadata: {annotations: {towtank/exit-after: 90s}}
                spec: {restartPolicy: Never, containers: [{name: main, image: "job:1"}]}
      - {apiVersion: batch/v1, kind: CronJob, metadata: {name: forbid}, spec: {<<: *spec, concurrencyPolicy: Forbid, startingDeadlineSeconds: 20}}
      - {apiVersion: batch/v1, kind: CronJob, metadata: {name: replace}, spec: {<<: *spec, concurrencyPolicy: Replace}}
  - advance: 130s
  - patch: {kind: CronJob, name: allow, merge: &suspend {spec: {suspend: true}}}
  - patch: {kind: CronJob, name: replace, merge: *suspend}
  - advance: 140s
  - patch: {kind: CronJob, name: allow, merge: {spec: {suspend: false, schedule: "*/2 * * * *"}}}
  - advance: 10s
  - patch: {kind: CronJob, name: allow, merge: *suspend}
  - patch: {kind: CronJob, name: forbid, merge: *suspend}
  - settle
