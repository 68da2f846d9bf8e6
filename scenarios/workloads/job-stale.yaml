description: A Job ends while its cache lags, another restarts its container once too often, and one is deleted as its pod comes.
ignore: [job-overshoots-on-stale-status]
steps:
  - apply: &job
      apiVersion: batch/v1
      kind: Job
      metadata: {name: once}
      spec:
        template:
          metadata: {annotations: {towtank/exit-after: 2s}}
          spec: &spec {restartPolicy: Never, containers: [{name: main, image: "job:1"}]}
  - advance: 2500ms
  - hold: {process: controller-manager, kind: Job, for: 5s}
  - advance: 10s
  - expect: {kind: Pod, count: 1}
  - apply:
      <<: *job
      metadata: {name: restarted}
      spec:
        backoffLimit: 1
        ttlSecondsAfterFinished: 30
        template:
          metadata: {annotations: {towtank/crashes: "1", towtank/crash-after: 2s, towtank/exit-after: never}}
          spec: {<<: *spec, restartPolicy: OnFailure}
  - advance: 25s
  - expect: {kind: Job, name: restarted, match: {status: {conditions: [{type: Failed, reason: BackoffLimitExceeded}]}}}
  - settle
  - hold: {process: controller-manager, kind: Pod, for: 2s}
  - apply: {<<: *job, metadata: {name: brief}}
  - advance: 1s
  - delete: {kind: Job, name: brief}
  - settle
