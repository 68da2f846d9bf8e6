description: Daemon pods follow the labels and taints of nodes, and adopt a pod that is there already or fails.
steps:
  - patch: {kind: Node, name: node-0, merge: &edge {metadata: {labels: {edge: "true"}}}}
  - patch: {kind: Node, name: node-1, merge: *edge}
  - apply:
      - {apiVersion: v1, kind: Pod, metadata: {name: early, labels: {app: agent}}, spec: {nodeName: node-0, containers: &containers [{name: agent, image: "agent:1"}]}}
  - settle
  - apply:
      - apiVersion: apps/v1
        kind: DaemonSet
        metadata: {name: agent}
        spec:
          updateStrategy: {type: OnDelete}
          selector: {matchLabels: {app: agent}}
          template:
            metadata: {labels: {app: agent}}
            spec: {hostNetwork: true, nodeSelector: {edge: "true"}, containers: *containers}
  - settle
  - apply: {apiVersion: v1, kind: Pod, metadata: {name: twin, labels: {app: agent}}, spec: {nodeName: node-1, containers: *containers}}
  - patch: {kind: Pod, name: early, merge: {spec: {activeDeadlineSeconds: 1}}}
  - patch: {kind: Node, name: node-2, merge: *edge}
  - settle
  - patch: {kind: Node, name: node-0, merge: {spec: {taints: [{key: busy, effect: NoSchedule}]}}}
  - patch: {kind: Node, name: node-1, merge: {spec: {taints: [{key: gone, effect: NoExecute}]}}}
  - settle
  - patch: {kind: Node, name: node-2, merge: {metadata: {labels: {edge: null}}}}
  - patch: {kind: Node, name: node-1, merge: {spec: {taints: null, unschedulable: true}}}
  - settle
  - delete: {kind: Node, name: node-1}
  - settle
