description: >
  A set is scaled down and up again before the claim of its old pod has been collected. It waits for the claim to go,
  but the controller has no handler for claims, so nothing wakes it when that happens.
reproduces: {violates: converged}
steps:
  - apply:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        replicas: 2
        persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec: {containers: [{name: db, image: "db:1"}]}
        volumeClaimTemplates:
          - metadata: {name: data}
            spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  - settle
  - pause: garbage-collector
  - scale: {kind: StatefulSet, name: db, replicas: 1}
  - settle
  - scale: {kind: StatefulSet, name: db, replicas: 2}
  - settle
  - resume: garbage-collector
