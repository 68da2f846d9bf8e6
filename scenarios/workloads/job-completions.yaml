description: A Job runs to its end.
ignore: [job-overshoots-on-stale-status]
steps:
  - apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: work}
      spec:
        completions: 3
        template:
          metadata: {labels: {app: work}}
          spec: {restartPolicy: Never, containers: [{name: work, image: "work:1"}]}
  - settle
  - expect: {kind: Job, name: work, match: {status: {succeeded: 3}}}
