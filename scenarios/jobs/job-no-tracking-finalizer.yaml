description: >
  A pod is deleted after it has succeeded, as pod garbage collection would do. A Job that counts only the pods that
  exist forgets the success, and runs the work again (kubernetes#28486, fixed by #98817).
reproduces:
  bugs: [job-no-tracking-finalizer]
  violates: no-surplus-pods
steps:
  - apply: ../manifests/work-job.yaml
  - advance: 10500ms
  - expect: {kind: Pod, count: 1, match: {status: {phase: Succeeded}}}
  - delete: {kind: Pod, selector: job-name=work}
  - settle
  - expect: {kind: Job, name: work, match: {status: {succeeded: 2}}}
  - expect: {kind: Pod, count: 1}
