description: A StatefulSet makes a pod while its cache still shows a claim that has gone.
ignore: [statefulset-misses-lost-claim]
steps:
  - apply:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        selector: {matchLabels: {app: db}}
        template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: "db:1"}]}}
        volumeClaimTemplates:
          - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
  - settle
  - scale: {kind: StatefulSet, name: db, replicas: 0}
  - settle
  - hold: {process: controller-manager, kind: PersistentVolumeClaim, for: 2s}
  - patch: {kind: PersistentVolumeClaim, name: data-db-0, merge: {metadata: {finalizers: null}}}
  - delete: {kind: PersistentVolumeClaim, name: data-db-0}
  - advance: 500ms
  - scale: {kind: StatefulSet, name: db, replicas: 1}
  - advance: 5s
  - patch: {kind: StatefulSet, name: db, merge: {metadata: {annotations: {note: sync-again}}}}
  - settle
  - expect: {kind: Pod, match: {status: {phase: Running}}}
