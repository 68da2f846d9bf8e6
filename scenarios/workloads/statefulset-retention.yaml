description: A set with claims is scaled and deleted as its retention policy changes.
steps:
  - apply:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        replicas: 3
        persistentVolumeClaimRetentionPolicy: {whenScaled: Delete, whenDeleted: Retain}
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec: {containers: [{name: db, image: "db:1"}], volumes: [{name: scratch, emptyDir: {}}]}
        volumeClaimTemplates:
          - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
  - settle
  - scale: {kind: StatefulSet, name: db, replicas: 2}
  - settle
  - expect: {kind: PersistentVolumeClaim, count: 2}
  - patch: {kind: StatefulSet, name: db, merge: {spec: {persistentVolumeClaimRetentionPolicy: {whenScaled: Retain, whenDeleted: Delete}}}}
  - settle
  - scale: {kind: StatefulSet, name: db, replicas: 1}
  - settle
  - patch: {kind: StatefulSet, name: db, merge: {spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain}}}}
  - settle
  - expect: {kind: PersistentVolumeClaim, name: data-db-0, match: {metadata: {ownerReferences: []}}}
  - patch: {kind: StatefulSet, name: db, merge: {spec: {replicas: 2, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete, whenDeleted: Delete}}}}
  - settle
  - delete: {kind: StatefulSet, name: db}
  - settle
  - expect: {kind: PersistentVolume, count: 0}
