description: A StatefulSet's claim and then its pod are deleted, to start afresh.
steps:
  - apply:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        volumeClaimTemplates:
          - metadata: {name: data}
            spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec: {containers: [{name: db, image: "db:1"}]}
  - settle
  - delete: {kind: PersistentVolumeClaim, name: data-db-0}
  - delete: {kind: Pod, name: db-0}
  - settle
