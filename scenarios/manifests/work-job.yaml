apiVersion: batch/v1
kind: Job
metadata: {name: work}
spec:
  completions: 2
  template:
    metadata: {annotations: {towtank/exit-after: 10s}}
    spec: {restartPolicy: Never, containers: [{name: work, image: "work:1"}]}
