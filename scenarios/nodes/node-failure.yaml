description: >
  A node dies. It is unready after 50 s, and five minutes later its pod is evicted and replaced.
  The evicted pod stays until the kubelet is back to confirm that it has stopped.
steps:
  - apply: ../manifests/web-deployment.yaml
  - settle
  - crash: node-1
  - advance: 45s
  - expect: {kind: Deployment, match: {status: {readyReplicas: 3}}}
  - advance: 15s
  - expect: {kind: Node, name: node-1, match: {spec: {taints: [{key: node.kubernetes.io/unreachable, effect: NoExecute}]}}}
  - advance: 280s
  - expect: {kind: Deployment, match: {status: {replicas: 3, readyReplicas: 2}}}
  - advance: 20s
  - expect: {kind: Deployment, match: {status: {readyReplicas: 3}}}
  - expect: {kind: Pod, count: 4}
  - start: node-1
  - settle
  - expect: {kind: Node, match: {spec: {taints: []}, status: {conditions: [{type: Ready, status: "True"}]}}}
  - expect: {kind: Pod, count: 3}
