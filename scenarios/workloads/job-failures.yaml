description: Jobs fail by their back-off limit, by restarts, by their deadline and by their failure policy.
ignore: [job-overshoots-on-stale-status]
steps:
  - apply:
      - apiVersion: batch/v1
        kind: Job
        metadata: {name: retried}
        spec:
          backoffLimit: 3
          ttlSecondsAfterFinished: 100
          template: &failing
            metadata: {annotations: {towtank/exit-after: 2s, towtank/exit-code: "3"}}
            spec: &spec {restartPolicy: Never, containers: [{name: main, image: "job:1"}]}
      - apiVersion: batch/v1
        kind: Job
        metadata: {name: restarted}
        spec:
          backoffLimit: 2
          template:
            metadata: {annotations: {towtank/crash-after: 2s, towtank/exit-after: never}}
            spec: {<<: *spec, restartPolicy: OnFailure}
      - apiVersion: batch/v1
        kind: Job
        metadata: {name: late}
        spec:
          parallelism: 2
          activeDeadlineSeconds: 15
          ttlSecondsAfterFinished: 0
          template: {metadata: {annotations: {towtank/exit-after: never, towtank/stop-after: 3s}}, spec: *spec}
      - apiVersion: batch/v1
        kind: Job
        metadata: {name: fatal}
        spec:
          podFailurePolicy:
            rules:
              - {action: Ignore, onExitCodes: {operator: In, values: [1, 2]}}
              - {action: FailJob, onExitCodes: {containerName: main, operator: NotIn, values: [4]}}
          template: *failing
  - settle
  - expect: {kind: Job, name: fatal, match: {status: {failed: 1, conditions: [{type: Failed, reason: PodFailurePolicy}]}}}
