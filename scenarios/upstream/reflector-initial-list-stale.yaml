description: >
  A kubelet restarts against an API server whose cache is old. Its first list accepts data of any age, so it
  starts a pod that has since moved to another node (kubernetes#59848).
cluster: {nodes: 2, apiServers: 2}
reproduces: {violates: one-node-per-pod}
steps:
  - apply:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec:
            nodeSelector: {kubernetes.io/hostname: node-0}
            containers: [{name: db, image: "db:1"}]
  - settle
  - freeze: apiserver-1
  - patch:
      kind: StatefulSet
      name: db
      merge: {spec: {template: {spec: {nodeSelector: {kubernetes.io/hostname: node-1}}}}}
  - settle
  - route: {process: node-0, to: apiserver-1}
  - restart: node-0
  - settle
