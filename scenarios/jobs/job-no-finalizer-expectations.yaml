description: >
  The cache shows a Job's new count before it shows that the counted pod has lost its finalizer. Unless the
  controller remembers removing it, the pod is counted again (kubernetes#105200, fixed by #105197).
reproduces:
  bugs: [job-no-finalizer-expectations]
  violates: counted-once
steps:
  - apply: ../manifests/work-job.yaml
  - advance: 10500ms
  - hold: {process: controller-manager, kind: Pod, for: 5s}
  - settle
  - expect: {kind: Pod, count: 2}
  - expect: {kind: Job, name: work, match: {status: {succeeded: 2}}}
