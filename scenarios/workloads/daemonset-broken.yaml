description: A DaemonSet is rolled to pods that never get ready and back, without and with surge, and then its pods keep failing.
steps:
  - apply:
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: agent}
      spec:
        selector: {matchLabels: {app: agent}}
        template:
          metadata: {labels: {app: agent}}
          spec: {containers: [{name: agent, image: "agent:1"}]}
  - settle
  - patch: {kind: DaemonSet, name: agent, merge: {spec: {template: &broken {metadata: {annotations: {towtank/ready-after: never}}}}}}
  - settle
  - patch: {kind: DaemonSet, name: agent, merge: {spec: {template: {metadata: {annotations: {towtank/ready-after: 1s}}}}}}
  - settle
  - patch: {kind: DaemonSet, name: agent, merge: {spec: {updateStrategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}, template: *broken}}}
  - settle
  - patch: {kind: DaemonSet, name: agent, merge: {spec: {template: {metadata: {annotations: null}}}}}
  - settle
  - expect: {kind: DaemonSet, name: agent, match: {status: {updatedNumberScheduled: 3, numberAvailable: 3}}}
