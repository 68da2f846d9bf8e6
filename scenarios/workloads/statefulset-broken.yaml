description: An ordered set is scaled down and updated while its pods are unready, and is then mended.
steps:
  - apply:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        replicas: 4
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec: {containers: [{name: db, image: "db:1"}]}
  - settle
  - patch: {kind: Pod, name: db-2, merge: &unready {metadata: {annotations: {towtank/ready-after: never}}}}
  - patch: {kind: Pod, name: db-3, merge: *unready}
  - settle
  - scale: {kind: StatefulSet, name: db, replicas: 2}
  - settle
  - delete: {kind: Pod, name: db-2}
  - settle
  - patch: {kind: StatefulSet, name: db, merge: {spec: {template: *unready}}}
  - settle
  - patch: {kind: StatefulSet, name: db, merge: {spec: {template: {metadata: {annotations: null}}}}}
  - settle
  - delete: {kind: Pod, name: db-1}
  - settle
  - delete: {kind: StatefulSet, name: db, cascade: foreground}
  - settle
