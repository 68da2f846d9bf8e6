description: A pod is tried again at once when what held it back changes, and a second after its binding has failed.
cluster: {nodes: 1}
steps:
  - apply: &pod
      apiVersion: v1
      kind: Pod
      metadata: {name: choosy}
      spec:
        containers: &main [{name: main, image: "app:1"}]
        affinity:
          podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: friend}}}]}
  - advance: 1s
  - apply: {<<: *pod, metadata: {name: foe, labels: {app: foe}}, spec: &placed {nodeName: node-0, containers: *main}}
  - advance: 1s
  - apply: {<<: *pod, metadata: {name: friend, labels: {app: friend}}, spec: *placed}
  - advance: 1s
  - expect: {kind: Pod, name: choosy, match: &running {status: {phase: Running}}}
  - apply:
      <<: *pod
      metadata: {name: shy}
      spec:
        containers: *main
        affinity:
          podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: foe}}}]}
  - advance: 1s
  - patch: {kind: Pod, name: foe, merge: {metadata: {labels: null}}}
  - advance: 1s
  - expect: {kind: Pod, name: shy, match: *running}
  - apply: {<<: *pod, metadata: {name: ported}, spec: &ported {containers: [{name: main, image: "app:1", ports: [{containerPort: 80, hostPort: 80}]}]}}
  - advance: 1s
  - apply: {<<: *pod, metadata: {name: successor}, spec: *ported}
  - advance: 1s
  - fail: {process: scheduler, subresource: binding}
  - delete: {kind: Pod, name: ported}
  - advance: 3s
  - expect: {kind: Pod, name: successor, match: *running}
  - delete: {kind: Pod, name: friend}
  - settle
  - delete: {kind: Pod, name: choosy}
  - settle
  - delete: {kind: Pod, name: foe}
  - settle
  - delete: {kind: Pod, name: shy}
  - settle
  - delete: {kind: Pod, name: successor}
  - settle
  - apply: *pod
  - settle
