description: Nodes report pressure and get taints, which pods bear for different times or until the taint is lifted.
steps:
  - apply:
      - &pod {apiVersion: v1, kind: Pod, metadata: {name: plain}, spec: &spec {nodeName: node-0, containers: [{name: main, image: "app:1"}]}}
      - {<<: *pod, metadata: {name: brief}, spec: {<<: *spec, tolerations: [{key: upgrade, operator: Exists, effect: NoExecute, tolerationSeconds: 10}]}}
      - {<<: *pod, metadata: {name: long}, spec: {<<: *spec, tolerations: [{key: upgrade, operator: Exists, effect: NoExecute, tolerationSeconds: 200}]}}
      - {<<: *pod, metadata: {name: unbound, finalizers: [example.com/hold]}, spec: {<<: *spec, nodeName: "", nodeSelector: {disk: none}}}
      - {<<: *pod, metadata: {name: nowhere}, spec: {<<: *spec, nodeName: missing}}
      - {apiVersion: v1, kind: Node, metadata: {name: own}}
  - settle
  - patch: {kind: Node, name: node-0, merge: {spec: {taints: [{key: upgrade, effect: NoExecute}]}}}
  - patch: {kind: Node, name: own, subresource: status, merge: {status: {conditions: [{type: Ready, status: "False"}, {type: MemoryPressure, status: "True"}]}}}
  - delete: {kind: Pod, name: unbound}
  - settle
  - patch: {kind: Node, name: node-0, merge: {spec: {taints: null}}}
  - patch: {kind: Node, name: own, subresource: status, merge: {status: {conditions: [{type: Ready, status: "True"}, {type: DiskPressure, status: "True"}]}}}
  - advance: 4m
  - settle
  - expect: {kind: Pod, name: long}
  - expect: {kind: Pod, count: 2}
