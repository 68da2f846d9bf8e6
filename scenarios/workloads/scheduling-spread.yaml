description: Pods are spread by default, softly and strictly, and follow and avoid each other, over nodes in three zones.
cluster: {nodes: 4}
steps:
  - apply: &set
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        replicas: 4
        selector: {matchLabels: {app: db}}
        template: {metadata: {labels: {app: db}}, spec: {containers: &main [{name: main, image: "app:1"}]}}
  - settle
  - expect: {kind: Pod, that: "items.all(a, items.exists_one(b, a.spec.nodeName == b.spec.nodeName))"}
  - apply:
      <<: *set
      metadata: {name: web}
      spec:
        replicas: 5
        selector: &web {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            containers: *main
            topologySpreadConstraints:
              - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: *web}
              - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: *web}
  - settle
  - apply:
      <<: *set
      metadata: {name: rare}
      spec:
        replicas: 3
        selector: &rare {matchLabels: {app: rare}}
        template:
          metadata: {labels: {app: rare}}
          spec:
            containers: *main
            affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-0, node-1]}]}]}}}
            topologySpreadConstraints:
              - {maxSkew: 1, minDomains: 3, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: *rare}
  - settle
  - expect: {kind: Pod, name: rare-2, match: {status: {phase: Pending}}}
  - patch: {kind: Pod, name: rare-0, merge: {metadata: {labels: {app: other}}}}
  - delete: {kind: Pod, name: rare-0}
  - settle
