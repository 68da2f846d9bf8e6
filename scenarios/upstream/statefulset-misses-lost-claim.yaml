description: >
  The claim cache lags, so a StatefulSet makes a pod whose claim has gone. It would make the claim again in any later
  sync, but the loss of a claim brings none, and the pod stays pending.
reproduces: {violates: converged}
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
  - hold: {process: controller-manager, kind: PersistentVolumeClaim}
  - patch: {kind: PersistentVolumeClaim, name: data-db-0, merge: {metadata: {finalizers: null}}}
  - delete: {kind: PersistentVolumeClaim, name: data-db-0}
  - advance: 500ms
  - scale: {kind: StatefulSet, name: db, replicas: 1}
  - advance: 5s
  - patch: {kind: StatefulSet, name: db, merge: {metadata: {annotations: {note: sync-again}}}}
  - settle
