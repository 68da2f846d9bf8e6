description: The pods of Jobs are evicted and deleted, under each replacement policy and under one that ignores disruptions.
ignore: [job-overshoots-on-stale-status]
steps:
  - apply:
      - apiVersion: batch/v1
        kind: Job
        metadata: {name: eager}
        spec:
          completions: 2
          template: &template
            metadata: {labels: {app: work}, annotations: {towtank/exit-after: 40s, towtank/stop-after: 15s}}
            spec: {restartPolicy: Never, containers: [{name: main, image: "job:1"}]}
      - {apiVersion: batch/v1, kind: Job, metadata: {name: patient}, spec: {podReplacementPolicy: Failed, template: *template}}
      - apiVersion: batch/v1
        kind: Job
        metadata: {name: tolerant}
        spec:
          backoffLimit: 0
          podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}
          template: *template
      - {apiVersion: batch/v1, kind: Job, metadata: {name: dropped}, spec: {template: *template}}
  - advance: 5s
  - delete: {kind: Job, name: dropped, cascade: foreground}
  - evict: {selector: app=work}
  - advance: 70s
  - delete: {kind: Pod, selector: job-name=eager}
  - settle
