description: A rollout of pods that never get ready stops at its limit, with and without surge, and passes over pods that are down.
cluster: {nodes: 5}
steps:
  - apply:
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: agent}
      spec:
        revisionHistoryLimit: 1
        updateStrategy: {rollingUpdate: {maxUnavailable: 2}}
        selector: {matchLabels: {app: agent}}
        template:
          metadata: {labels: {app: agent}}
          spec: {containers: [{name: agent, image: "agent:1"}]}
  - settle
  - patch: {kind: DaemonSet, name: agent, merge: {spec: {template: {metadata: {annotations: {towtank/ready-after: never}}}}}}
  - settle
  - patch: {kind: DaemonSet, name: agent, merge: {spec: {template: {metadata: {labels: {version: "3"}}}}}}
  - settle
  - patch: {kind: DaemonSet, name: agent, merge: {spec: {updateStrategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 3}}, template: {metadata: {labels: {version: "4"}}}}}}
  - settle
  - patch: {kind: DaemonSet, name: agent, merge: {spec: {template: {metadata: {labels: {version: null}, annotations: null}}}}}
  - settle
