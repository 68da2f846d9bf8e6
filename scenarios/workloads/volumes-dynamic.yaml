description: Volumes are made at once and for a first pod, are ephemeral, grow, and are kept or deleted, and a default class comes late.
cluster: {storage: false}
steps:
  - apply: &claim {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: early}, spec: &wants {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
  - settle
  - apply:
      - &class {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: kept, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}, provisioner: towtank/volumes, reclaimPolicy: Retain, allowVolumeExpansion: true}
      - {<<: *class, metadata: {name: zonal}, reclaimPolicy: Delete, volumeBindingMode: WaitForFirstConsumer}
      - {<<: *class, metadata: {name: foreign}, provisioner: example.com/other}
      - {<<: *claim, metadata: {name: foreign}, spec: {<<: *wants, storageClassName: foreign}}
      - {<<: *claim, metadata: {name: lazy}, spec: {<<: *wants, storageClassName: zonal, accessModes: [ReadWriteOncePod]}}
  - settle
  - expect: {kind: PersistentVolume, count: 1}
  - patch: {kind: PersistentVolumeClaim, name: early, merge: {spec: {resources: {requests: {storage: 2Gi}}}}}
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: first}
      spec:
        containers: &main [{name: main, image: "app:1"}]
        volumes:
          - &lazy {name: lazy, persistentVolumeClaim: {claimName: lazy}}
          - {name: scratch, ephemeral: {volumeClaimTemplate: {metadata: {labels: {use: scratch}}, spec: {<<: *wants, storageClassName: zonal}}}}
  - settle
  - expect: {kind: Pod, name: first, match: {status: {phase: Running}}}
  - apply: {apiVersion: v1, kind: Pod, metadata: {name: second}, spec: {containers: *main, volumes: [*lazy]}}
  - apply: {apiVersion: v1, kind: Pod, metadata: {name: stuck}, spec: {containers: *main, volumes: [{name: data, persistentVolumeClaim: {claimName: foreign}}]}}
  - settle
  - delete: {kind: Pod, name: first}
  - delete: {kind: PersistentVolumeClaim, name: early}
  - settle
  - expect: {kind: Pod, name: second, match: {status: {phase: Running}}}
