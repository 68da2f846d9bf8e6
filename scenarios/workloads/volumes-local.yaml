description: Claims wait for their pods, for which the scheduler picks among volumes that are tied to nodes.
steps:
  - apply:
      - {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: local}, provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}
      - &volume
        apiVersion: v1
        kind: PersistentVolume
        metadata: {name: large}
        spec: &disk
          storageClassName: local
          capacity: {storage: 5Gi}
          accessModes: [ReadWriteOnce]
          local: {path: /mnt/disk}
          nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-1]}]}]}}
      - {<<: *volume, metadata: {name: small}, spec: {<<: *disk, capacity: {storage: 2Gi}}}
      - {<<: *volume, metadata: {name: tiny}, spec: {<<: *disk, capacity: {storage: 1Gi}}}
  - settle
  - apply:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        replicas: 1
        podManagementPolicy: Parallel
        selector: {matchLabels: {app: db}}
        template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: "db:1"}]}}
        volumeClaimTemplates:
          - {metadata: {name: data}, spec: {storageClassName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}
  - settle
  - expect: {kind: PersistentVolumeClaim, match: {spec: {volumeName: small}}}
  - scale: {kind: StatefulSet, name: db, replicas: 3}
  - settle
  - apply: {<<: *volume, metadata: {name: late}}
  - delete: {kind: Pod, name: db-0}
  - settle
  - expect: {kind: Pod, count: 3, match: {spec: {nodeName: node-1}}}
