description: >
  A pod turns unready and ready again while the Endpoints cache lags. The second sync finds the old copy correct and
  writes nothing, unless the controller remembers that it has overwritten that copy (kubernetes#125638, fixed by #125675).
reproduces:
  bugs: [endpoints-no-stale-tracker]
  violates: endpoints-current
steps:
  - apply: [../manifests/web-pods.yaml, ../manifests/web-service.yaml]
  - settle
  - hold: {process: controller-manager, kind: Endpoints, for: 5s}
  - patch: {kind: Pod, name: web-a, subresource: status, strategic: {status: {conditions: [{type: Ready, status: "False"}]}}}
  - advance: 1s
  - patch: {kind: Pod, name: web-a, subresource: status, strategic: {status: {conditions: [{type: Ready, status: "True"}]}}}
  - settle
