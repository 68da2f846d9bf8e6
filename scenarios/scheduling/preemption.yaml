description: An urgent pod finds both nodes full. One lesser pod makes way, and its replacement has to wait.
cluster: {nodes: 2}
steps:
  - apply: ../manifests/large-replicaset.yaml
  - apply: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 1000}
  - settle
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: urgent}
      spec:
        priorityClassName: urgent
        containers: [{name: urgent, image: "urgent:1", resources: {requests: {cpu: 20}}}]
  - settle
  - expect: {kind: Pod, name: urgent, match: {status: {phase: Running}}}
  - expect: {kind: ReplicaSet, name: large, match: {status: {replicas: 2, readyReplicas: 1}}}
