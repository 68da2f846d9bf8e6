description: Jobs with a number of completions and with a work queue are widened, narrowed, suspended and resumed.
ignore: [job-overshoots-on-stale-status]
steps:
  - apply:
      - apiVersion: batch/v1
        kind: Job
        metadata: {name: counted}
        spec:
          completions: 5
          parallelism: 3
          template: &template
            metadata: {annotations: {towtank/exit-after: 20s, towtank/ready-after: 2s, towtank/stop-after: 2s}}
            spec: {restartPolicy: Never, containers: [{name: main, image: "job:1"}]}
      - {apiVersion: batch/v1, kind: Job, metadata: {name: queue}, spec: {parallelism: 2, suspend: true, template: *template}}
      - {apiVersion: batch/v1, kind: Job, metadata: {name: foreign}, spec: {managedBy: example.com/other, template: *template}}
  - advance: 5s
  - patch: {kind: Job, name: counted, merge: {spec: {parallelism: 1}}}
  - patch: {kind: Job, name: queue, merge: {spec: {suspend: false}}}
  - advance: 5s
  - patch: {kind: Job, name: counted, merge: {spec: {suspend: true}}}
  - patch: {kind: Job, name: queue, merge: {spec: {parallelism: 3}}}
  - settle
  - patch: {kind: Job, name: counted, merge: {spec: {suspend: false, parallelism: 2}}}
  - settle
  - expect: {kind: Job, name: counted, match: {status: {succeeded: 5, failed: 0}}}
  - expect: {kind: Job, name: foreign, that: "!has(items[0].status.startTime)"}
