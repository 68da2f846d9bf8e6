description: >-
  A new node is initialized from its machine and gets a route. A stopped machine's node is tainted, and a terminated
  one's is deleted, with its route.
cluster: {controllers: [all, cloud]}
steps:
  - apply:
      - ../manifests/web-deployment.yaml
      - apiVersion: cloud.towtank.dev/v1
        kind: CloudInstance
        metadata: {name: large}
        spec: {instanceType: large, addresses: [{type: ExternalIP, address: 203.0.113.7}]}
  - addNode: large
  - settle
  - expect:
      kind: Node
      name: large
      match:
        metadata: {labels: {node.kubernetes.io/instance-type: large}}
        spec: {providerID: "towtank://large", taints: null}
        status: {addresses: [{type: ExternalIP, address: 203.0.113.7}], conditions: [{type: NetworkUnavailable, status: "False"}]}
  - expect: {kind: CloudRoute, count: 4}
  - apply:
      - {apiVersion: cloud.towtank.dev/v1, kind: CloudInstance, metadata: {name: node-0}, spec: {state: Stopped}}
      - {apiVersion: cloud.towtank.dev/v1, kind: CloudInstance, metadata: {name: node-1}, spec: {state: Terminated}}
  - crash: node-0
  - crash: node-1
  - advance: 5m
  - settle
  - expect: {kind: Node, name: node-0, match: {spec: {taints: [{key: node.cloudprovider.kubernetes.io/shutdown}]}}}
  - expect: {kind: Node, name: node-1, count: 0}
  - patch: {kind: CloudInstance, name: node-0, merge: {spec: {state: Running}}}
  - start: node-0
  - settle
  - expect: {kind: Node, name: node-0, match: {spec: {taints: null}}}
  - expect: {kind: CloudRoute, count: 3}
