description: Pods that fit nowhere say what rules out each node, and whether preemption would help.
steps:
  - patch: {kind: Node, name: node-0, merge: {spec: {taints: [{key: gpu, effect: NoSchedule}]}}}
  - patch: {kind: Node, name: node-1, merge: {spec: {unschedulable: true}}}
  - apply: &pod {apiVersion: v1, kind: Pod, metadata: {name: large}, spec: &large {containers: [{name: main, image: "app:1", resources: {requests: {cpu: "20"}}}]}}
  - settle
  - apply:
      - {<<: *pod, metadata: {name: crowded}}
      - {<<: *pod, metadata: {name: tied}, spec: {<<: *large, affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [node-0]}]}]}}}}}
      - {<<: *pod, metadata: {name: unclaimed}, spec: {<<: *large, volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}
  - settle
  - expect:
      kind: Pod
      name: crowded
      match: {status: {conditions: [{type: PodScheduled, message: "0/3 nodes are available: 1 Insufficient cpu, 1 node(s) had untolerated taint(s), 1 node(s) were unschedulable. no new claims to deallocate, preemption: 0/3 nodes are available: 1 No preemption victims found for incoming pod, 2 Preemption is not helpful for scheduling."}]}}
  - expect:
      kind: Pod
      name: tied
      match: {status: {conditions: [{type: PodScheduled, message: "0/3 nodes are available: 1 node(s) had untolerated taint(s), 2 node(s) didn't satisfy plugin(s) [NodeAffinity]. no new claims to deallocate, preemption: 0/3 nodes are available: 3 Preemption is not helpful for scheduling."}]}}
  - expect:
      kind: Pod
      name: unclaimed
      match: {status: {conditions: [{type: PodScheduled, message: "0/3 nodes are available: persistentvolumeclaim \"data\" not found. not found"}]}}
  - apply: {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: foreign}, provisioner: example.com/other}
  - apply: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: foreign, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
  - settle
  - expect: {kind: Pod, name: unclaimed, that: "items[0].status.conditions[0].message.contains('unbound immediate')"}
  - pause: {process: ephemeral-volume, for: 5s}
  - apply: {<<: *pod, metadata: {name: scratch}, spec: {<<: *large, volumes: [{name: data, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}]}}
  - advance: 1s
  - expect: {kind: Pod, name: scratch, that: "items[0].status.conditions[0].message.contains('waiting for ephemeral volume controller')"}
