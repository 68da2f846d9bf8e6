description: A DaemonSet of slow pods is rolled without and with surge, rolled back, and left to OnDelete.
cluster: {nodes: 4}
steps:
  - apply:
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: agent}
      spec:
        minReadySeconds: 2
        revisionHistoryLimit: 1
        updateStrategy: {rollingUpdate: {maxUnavailable: 30%}}
        selector: {matchLabels: {app: agent}}
        template:
          metadata: {labels: {app: agent}, annotations: {towtank/ready-after: 1s}}
          spec: {containers: [{name: agent, image: "agent:1"}]}
  - settle
  - patch: {kind: DaemonSet, name: agent, merge: {spec: {template: {metadata: {labels: {version: "2"}}}}}}
  - settle
  - patch: {kind: DaemonSet, name: agent, merge: {spec: {updateStrategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 2}}, template: {metadata: {labels: {version: "3"}}}}}}
  - settle
  - patch: {kind: DaemonSet, name: agent, merge: {spec: {updateStrategy: {type: OnDelete, rollingUpdate: null}, template: {metadata: {labels: {version: "2"}}}}}}
  - settle
  - expect: {kind: Pod, selector: version=3, count: 4}
  - delete: {kind: DaemonSet, name: agent, cascade: foreground}
  - settle
