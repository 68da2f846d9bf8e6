description: While its pod events are held, the scheduler does not know that there is anything to do.
steps:
  - settle
  - hold: {process: scheduler, kind: Pod}
  - apply: ../manifests/web-replicaset.yaml
  - settle
  - expect: {kind: Pod, count: 3, match: {status: {phase: Pending}}}
  - release: {process: scheduler, kind: Pod}
  - settle
  - expect: {kind: Pod, count: 3, match: {status: {phase: Running}}}
