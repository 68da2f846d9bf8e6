description: Pods must be with others or away from them, and wait until those come or go.
steps:
  - apply: {apiVersion: v1, kind: Namespace, metadata: {name: other, labels: {team: shop}}}
  - apply: &pod
      apiVersion: v1
      kind: Pod
      metadata: {name: follower}
      spec:
        containers: &main [{name: main, image: "app:1"}]
        affinity:
          podAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: cache}}, namespaceSelector: {matchLabels: {team: shop}}}
  - settle
  - apply: {<<: *pod, metadata: {name: decoy, labels: {app: cache}}, spec: {containers: *main}}
  - settle
  - expect: {kind: Pod, name: follower, match: {status: {phase: Pending}}}
  - apply: {<<: *pod, metadata: {name: cache, namespace: other, labels: {app: cache}}, spec: {containers: *main}}
  - settle
  - apply:
      - apiVersion: apps/v1
        kind: ReplicaSet
        metadata: {name: apart}
        spec:
          replicas: 4
          selector: &apart {matchLabels: {app: apart}}
          template:
            metadata: {labels: {app: apart}}
            spec:
              containers: *main
              affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: *apart}]}}
  - settle
  - apply: {<<: *pod, metadata: {name: unwelcome, labels: {app: apart}, ownerReferences: [{apiVersion: v1, kind: Pod, name: decoy, uid: $lookup, controller: true}]}, spec: {containers: *main}}
  - settle
  - scale: {kind: ReplicaSet, name: apart, replicas: 2}
  - settle
  - apply:
      - apiVersion: apps/v1
        kind: StatefulSet
        metadata: {name: together}
        spec:
          replicas: 3
          selector: &together {matchLabels: {app: together}}
          template:
            metadata: {labels: {app: together}}
            spec:
              containers: *main
              affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: *together}]}}
  - settle
