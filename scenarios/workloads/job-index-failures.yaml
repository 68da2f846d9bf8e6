description: Indexes fail at different times and back off each by itself, and some of their failures are ignored.
ignore: [job-overshoots-on-stale-status]
steps:
  - apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: work}
      spec:
        completionMode: Indexed
        completions: 2
        parallelism: 2
        backoffLimitPerIndex: 3
        podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}
        template:
          metadata: {annotations: {towtank/exit-after: never}}
          spec: {restartPolicy: Never, containers: [{name: main, image: "job:1"}]}
  - advance: 3s
  - evict: {selector: batch.kubernetes.io/job-completion-index=0}
  - advance: 5s
  - delete: {kind: Pod, selector: batch.kubernetes.io/job-completion-index=1}
  - advance: 3s
  - expect: {kind: Job, match: {status: {active: 0}}}
  - advance: 4s
  - expect: {kind: Pod, that: "size(items.filter(it, it.status.phase == 'Running')) == 1"}
  - advance: 6s
  - expect: {kind: Job, match: {status: {active: 2, failed: 1}}}
  - delete: {kind: Pod, selector: batch.kubernetes.io/job-completion-index=0}
  - advance: 18s
  - expect: {kind: Pod, that: "size(items.filter(it, it.status.phase == 'Running')) == 1"}
  - advance: 6s
  - expect: {kind: Job, match: {status: {active: 2, failed: 2}}}
