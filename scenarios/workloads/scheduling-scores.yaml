description: Pods come one by one to nodes that differ in one thing each, and so have one best place.
steps:
  - apply: &pod {apiVersion: v1, kind: Pod, metadata: {name: busy, labels: {app: db}}, spec: {nodeName: node-0, containers: [{name: main, image: "app:1", resources: {requests: {cpu: "16", memory: 128Gi}}}]}}
  - apply: {<<: *pod, metadata: {name: lopsided}, spec: {nodeName: node-1, containers: [{name: main, image: "app:1", resources: {requests: {cpu: "16"}}}]}}
  - apply: {<<: *pod, metadata: {name: even}, spec: {nodeName: node-2, containers: [{name: main, image: "app:1", resources: {requests: {cpu: "8", memory: 64Gi}}}]}}
  - settle
  - apply: {<<: *pod, metadata: {name: balanced}, spec: {containers: [{name: main, image: "app:1", resources: {requests: {cpu: "1", memory: 8Gi}}}]}}
  - settle
  - expect: {kind: Pod, name: balanced, match: {spec: {nodeName: node-2}}}
  - apply:
      <<: *pod
      metadata: {name: prefers-node}
      spec:
        containers: &main [{name: main, image: "app:1"}]
        affinity:
          nodeAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
              - {weight: 10, preference: {matchExpressions: [{key: &host kubernetes.io/hostname, operator: In, values: [node-0, node-1]}]}}
              - {weight: 30, preference: {matchExpressions: [{key: *host, operator: In, values: [node-0]}]}}
  - settle
  - expect: {kind: Pod, name: prefers-node, match: {spec: {nodeName: node-0}}}
  - apply:
      <<: *pod
      metadata: {name: prefers-db}
      spec:
        containers: *main
        affinity:
          podAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
              - {weight: 20, podAffinityTerm: {topologyKey: *host, labelSelector: {matchLabels: {app: db}}}}
  - settle
  - expect: {kind: Pod, name: prefers-db, match: {spec: {nodeName: node-0}}}
  - apply:
      <<: *pod
      metadata: {name: shuns-web}
      spec:
        containers: *main
        affinity:
          podAntiAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
              - {weight: 20, podAffinityTerm: {topologyKey: *host, labelSelector: {matchLabels: {app: web}}}}
  - settle
  - apply: {<<: *pod, metadata: {name: web, labels: {app: web}}, spec: {containers: *main}}
  - settle
  - expect: {kind: Pod, that: "items.exists(a, a.metadata.name == 'web' && items.all(b, b.metadata.name != 'shuns-web' || a.spec.nodeName != b.spec.nodeName))"}
  - apply: {<<: *pod, metadata: {name: huge}, spec: {containers: [{name: main, image: "app:1", resources: {requests: {cpu: "30"}}}]}}
  - settle
  - delete: {kind: Pod, name: lopsided}
  - settle
