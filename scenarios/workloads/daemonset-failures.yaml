description: The daemon pods of a node fail one after another, and each is removed only after a longer wait than the last.
cluster: {nodes: 1}
steps:
  - apply:
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: agent}
      spec:
        updateStrategy: {type: OnDelete}
        selector: {matchLabels: {app: agent}}
        template:
          metadata: {labels: {app: agent}}
          spec: {containers: &main [{name: agent, image: "agent:1"}]}
  - settle
  - apply: &failing
      apiVersion: v1
      kind: Pod
      metadata: {name: failed, annotations: {towtank/exit-code: "1"}}
      spec: {nodeName: node-0, restartPolicy: Never, containers: *main}
  - apply: {<<: *failing, metadata: {name: second, annotations: {towtank/exit-code: "1"}}}
  - apply: {<<: *failing, metadata: {name: third, annotations: {towtank/exit-code: "1"}}}
  - apply: {<<: *failing, metadata: {name: succeeded}}
  - settle
  - patch: {kind: Pod, name: failed, merge: &adopted {metadata: {labels: {app: agent}}}}
  - advance: 200ms
  - expect: {kind: Pod, count: 4}
  - patch: {kind: Pod, name: second, merge: *adopted}
  - patch: {kind: Pod, name: succeeded, merge: *adopted}
  - advance: 500ms
  - expect: {kind: Pod, count: 3}
  - advance: 700ms
  - expect: {kind: Pod, count: 2}
  - patch: {kind: Pod, name: third, merge: *adopted}
  - advance: 1300ms
  - expect: {kind: Pod, count: 2}
  - advance: 900ms
  - expect: {kind: Pod, count: 1}
  - patch: {kind: DaemonSet, name: agent, merge: {spec: {updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}}}}
  - patch: {kind: DaemonSet, name: agent, merge: {spec: {template: {metadata: {labels: {version: "2"}}}}}}
  - settle
  - delete: {kind: Pod, selector: app=agent}
  - settle
  - patch: {kind: DaemonSet, name: agent, merge: {spec: {template: {metadata: {labels: {version: "3"}}}}}}
  - settle
  - delete: {kind: DaemonSet, name: agent}
  - settle
