description: >
  A finished pod is counted in the Job's status and loses its finalizer. While the Job's cache lags, a sync finds it
  in neither place, and starts one pod more than the Job needs.
reproduces: {violates: expect}
steps:
  - apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: work}
      spec:
        completions: 2
        template:
          metadata: {annotations: {towtank/exit-after: 10s}}
          spec: {restartPolicy: Never, containers: [{name: work, image: "work:1"}]}
  - advance: 5s
  - hold: {process: controller-manager, kind: Job, for: 1m}
  - settle
  - expect: {kind: Job, name: work, match: {status: {succeeded: 2}}}
