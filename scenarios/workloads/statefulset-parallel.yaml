description: Parallel pods move to other ordinals, are replaced only when deleted, and are then rolled and orphaned.
steps:
  - apply: &set
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        replicas: 3
        podManagementPolicy: Parallel
        updateStrategy: {type: OnDelete}
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}, annotations: {towtank/ready-after: 2s}}
          spec: {containers: [{name: db, image: "db:1"}]}
  - settle
  - patch: {kind: StatefulSet, name: db, merge: {spec: {ordinals: {start: 2}, template: {metadata: {labels: {version: "2"}}}}}}
  - settle
  - patch: {kind: Pod, name: db-3, merge: {metadata: {labels: {statefulset.kubernetes.io/pod-name: other}}}}
  - settle
  - expect: {kind: Pod, name: db-3, match: {metadata: {labels: {statefulset.kubernetes.io/pod-name: db-3}}}}
  - patch: {kind: StatefulSet, name: db, merge: {spec: {updateStrategy: {type: RollingUpdate}, template: {metadata: {labels: {version: "3"}}}}}}
  - settle
  - delete: {kind: StatefulSet, name: db, cascade: orphan}
  - settle
  - apply: *set
  - settle
