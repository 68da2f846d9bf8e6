description: >
  A Job with a manual selector and no parallelism matches another Job's pod. Without controller references it
  takes that pod for its own surplus (kubernetes#20350, fixed by #42176).
reproduces:
  bugs: [job-ignore-controller-ref]
  violates: ownership
steps:
  - apply:
      - apiVersion: batch/v1
        kind: Job
        metadata: {name: idle}
        spec:
          parallelism: 0
          manualSelector: true
          selector: {matchLabels: {app: work}}
          template: &template
            metadata: {labels: {app: work}, annotations: {towtank/exit-after: 10s}}
            spec: {restartPolicy: Never, containers: [{name: work, image: "work:1"}]}
      - apiVersion: batch/v1
        kind: Job
        metadata: {name: busy}
        spec: {template: *template}
  - settle
  - expect: {kind: Job, name: busy, match: {status: {succeeded: 1, failed: 0}}}
  - expect: {kind: Job, name: idle, match: {status: {succeeded: 0}}}
