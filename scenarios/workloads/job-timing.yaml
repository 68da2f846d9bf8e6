description: A Job acts a second after a pod changes and at once when its spec does, and backs off for longer after each failure.
ignore: [job-overshoots-on-stale-status]
steps:
  - apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: work}
      spec:
        parallelism: 3
        completions: 9
        template:
          metadata: {annotations: {towtank/exit-after: never, towtank/stop-after: 30s}}
          spec: &spec {restartPolicy: Never, containers: [{name: main, image: "job:1"}]}
  - advance: 500ms
  - expect: {kind: Job, match: {status: {active: 3, ready: 0}}}
  - advance: 3s
  - expect: {kind: Job, match: {status: {active: 3, ready: 3}}}
  - patch: {kind: Job, name: work, merge: {spec: {parallelism: 1}}}
  - advance: 500ms
  - expect: {kind: Job, match: {status: {active: 1, terminating: 2}}}
  - advance: 3s
  - patch: {kind: Job, name: work, merge: {spec: {parallelism: 2}}}
  - advance: 3s
  - expect: {kind: Job, match: {status: {active: 2, failed: 0}}}
  - delete: {kind: Job, name: work}
  - settle
  - apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: failing}
      spec: {backoffLimit: 2, template: {metadata: {annotations: {towtank/exit-after: 2s, towtank/exit-code: "1"}}, spec: *spec}}
  - advance: 10s
  - expect: {kind: Job, match: {status: {active: 0, failed: 1}}}
  - advance: 3s
  - expect: {kind: Pod, count: 2}
  - advance: 19s
  - expect: {kind: Pod, count: 2}
  - advance: 7s
  - expect: {kind: Job, match: {status: {failed: 3, conditions: [{type: Failed, reason: BackoffLimitExceeded}]}}}
  - patch: {kind: Job, name: failing, merge: {spec: {ttlSecondsAfterFinished: 60}}}
  - settle
  - apply: {apiVersion: batch/v1, kind: Job, metadata: {name: last}, spec: {template: {spec: *spec}}}
  - settle
  - delete: {kind: Job, name: last, cascade: orphan}
  - settle
