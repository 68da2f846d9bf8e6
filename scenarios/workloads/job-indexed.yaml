description: Indexed Jobs complete, shrink, succeed early by policy, and fail index by index.
ignore: [job-overshoots-on-stale-status]
steps:
  - apply:
      - apiVersion: batch/v1
        kind: Job
        metadata: {name: elastic}
        spec:
          completionMode: Indexed
          completions: 3
          parallelism: 3
          template:
            metadata: {annotations: {towtank/exit-after: 10s}}
            spec: &spec {restartPolicy: Never, initContainers: [{name: init, image: "init:1"}], containers: [{name: main, image: "job:1"}]}
      - apiVersion: batch/v1
        kind: Job
        metadata: {name: quorum}
        spec:
          completionMode: Indexed
          completions: 6
          parallelism: 2
          successPolicy: {rules: [{succeededIndexes: "0,4-5"}, {succeededIndexes: "1-3", succeededCount: 2}, {succeededCount: 5}]}
          template: {metadata: {annotations: {towtank/exit-after: 3s}}, spec: *spec}
      - apiVersion: batch/v1
        kind: Job
        metadata: {name: flaky}
        spec:
          completionMode: Indexed
          completions: 3
          parallelism: 2
          backoffLimitPerIndex: 1
          maxFailedIndexes: 1
          template: &failing {metadata: {annotations: {towtank/exit-after: 2s, towtank/exit-code: "3"}}, spec: *spec}
      - apiVersion: batch/v1
        kind: Job
        metadata: {name: hopeless}
        spec:
          completionMode: Indexed
          completions: 2
          backoffLimitPerIndex: 2
          podFailurePolicy: {rules: [{action: FailIndex, onExitCodes: {operator: In, values: [3]}}]}
          template: *failing
  - advance: 4s
  - patch: {kind: Job, name: elastic, merge: {spec: {completions: 2, parallelism: 2}}}
  - settle
  - expect: {kind: Job, name: quorum, match: {status: {conditions: [{type: Complete, reason: SuccessPolicy}]}}}
  - expect: {kind: Job, name: hopeless, match: {status: {failedIndexes: "0,1", conditions: [{type: Failed, reason: FailedIndexes}]}}}
