description: >
  A create commits but its reply is lost. The controller takes it for failed and stops expecting the pod,
  so while its cache lags it creates one too many.
reproduces: {violates: no-surplus-pods}
steps:
  - settle
  - hold: {process: controller-manager, kind: Pod}
  - fail: {verb: create, kind: Pod, committed: true}
  - apply: ../manifests/web-replicaset.yaml
  - settle
