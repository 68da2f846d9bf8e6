description: A Job loses a pod, has a success, and loses another, after which it waits no longer than the first time.
ignore: [job-overshoots-on-stale-status]
steps:
  - apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: work}
      spec:
        completions: 2
        template:
          metadata: {labels: {app: work}, annotations: {towtank/exit-after: 10s}}
          spec: {restartPolicy: Never, containers: [{name: main, image: "job:1"}]}
  - advance: 3s
  - delete: {kind: Pod, selector: app=work}
  - advance: 25s
  - expect: {kind: Job, match: {status: {active: 1, succeeded: 1, failed: 1}}}
  - delete: {kind: Pod, selector: app=work}
  - advance: 13s
  - expect: {kind: Job, match: {status: {active: 1, failed: 2}}}
