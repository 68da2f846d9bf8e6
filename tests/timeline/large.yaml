name: large
description: Over 50,000 events on a hundred nodes, in bursts that are minutes apart, and then a stale cache.
cluster: {nodes: 100}
reproduces: {bugs: [replicaset-no-expectations], violates: no-surplus-pods}
steps:
  - apply:
      apiVersion: apps/v1
      kind: ReplicaSet
      metadata: {name: web}
      spec:
        replicas: 0
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec: {containers: [{name: web, image: "web:1"}]}
  - apply:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        replicas: 2400
        podManagementPolicy: Parallel
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec: {containers: [{name: db, image: "db:1"}]}
  - crash: {process: scheduler, for: 10s}
  - advance: 5m
  - scale: {kind: StatefulSet, name: db, replicas: 1200}
  - advance: 5m
  - hold: {process: controller-manager, kind: Pod}
  - scale: {kind: ReplicaSet, name: web, replicas: 3}
  - advance: 1s
