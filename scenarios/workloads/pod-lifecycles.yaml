description: Pods get ready late or by a gate, crash, exit, pass their deadline and stop slowly.
cluster: {nodes: 1}
steps:
  - apply:
      - &pod {apiVersion: v1, kind: Pod, metadata: {name: slow, annotations: {towtank/ready-after: 5s, towtank/stop-after: 5s}}, spec: &spec {containers: [{name: a, image: "app:1"}, {name: b, image: "app:1"}]}}
      - {<<: *pod, metadata: {name: gated}, spec: {<<: *spec, readinessGates: [{conditionType: example.com/gate}], initContainers: [{name: init, image: "init:1"}, {name: sidecar, image: "proxy:1", restartPolicy: Always}]}}
      - {<<: *pod, metadata: {name: crashing, annotations: {towtank/crash-after: 4s, towtank/crashes: "3", towtank/ready-after: 1s}}}
      - {<<: *pod, metadata: {name: flaky, annotations: {towtank/crashes: "1"}}}
      - {<<: *pod, metadata: {name: overdue}, spec: {<<: *spec, activeDeadlineSeconds: 8, hostNetwork: true}}
      - {<<: *pod, metadata: {name: done, annotations: {towtank/exit-after: 3s}}, spec: &once {<<: *spec, restartPolicy: Never}}
      - {<<: *pod, metadata: {name: failed, annotations: {towtank/exit-code: "7"}}, spec: *once}
      - {<<: *pod, metadata: {name: crashed, annotations: {towtank/crash-after: 2s, towtank/exit-after: never}}, spec: *once}
      - {<<: *pod, metadata: {name: stopped, annotations: {towtank/exit-after: never, towtank/stop-after: 2s}}, spec: *once}
  - advance: 12s
  - expect: {kind: Pod, name: crashing, match: {status: {containerStatuses: [{name: a, restartCount: 1, state: {waiting: {reason: CrashLoopBackOff}}}]}}}
  - advance: 25s
  - expect: {kind: Pod, name: crashing, match: {status: {containerStatuses: [{name: a, restartCount: 2, ready: false, lastState: {terminated: {exitCode: 1}}}]}}}
  - settle
  - expect: {kind: Pod, name: crashing, match: {status: {containerStatuses: [{name: a, restartCount: 3, ready: true}]}}}
  - patch: {kind: Pod, name: gated, subresource: status, strategic: {status: {conditions: [{type: example.com/gate, status: "True"}]}}}
  - delete: {kind: Pod, name: slow}
  - delete: {kind: Pod, name: stopped}
  - delete: {kind: Pod, name: crashing, gracePeriod: 0}
  - settle
  - expect: {kind: Pod, name: gated, match: {status: {conditions: [{type: Ready, status: "True"}]}}}
