description: A Job with a manual selector that also matches the pods of another.
steps:
  - apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: idle}
      spec:
        parallelism: 0
        manualSelector: true
        selector: {matchLabels: {app: work}}
        template:
          metadata: {labels: {app: work}, annotations: {towtank/exit-after: 10s}}
          spec: {restartPolicy: Never, containers: [{name: work, image: "work:1"}]}
  - apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: busy}
      spec:
        template:
          metadata: {labels: {app: work}, annotations: {towtank/exit-after: 10s}}
          spec: {restartPolicy: Never, containers: [{name: work, image: "work:1"}]}
  - settle
