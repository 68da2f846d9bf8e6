description: A Job's finished pods are deleted while it runs.
steps:
  - apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: work}
      spec:
        completions: 3
        template:
          metadata: {labels: {app: work}, annotations: {towtank/exit-after: 10s}}
          spec: {restartPolicy: Never, containers: [{name: work, image: "work:1"}]}
  - advance: 15s
  - delete: {kind: Pod, selector: app=work}
  - settle
