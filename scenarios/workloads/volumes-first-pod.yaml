description: Pods that wait for their first volumes get them without a failed try, and two do not go for the same one.
steps:
  - apply:
      - &class {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: zonal}, provisioner: towtank/volumes, volumeBindingMode: WaitForFirstConsumer}
      - {<<: *class, metadata: {name: local}, provisioner: kubernetes.io/no-provisioner}
      - &volume {apiVersion: v1, kind: PersistentVolume, metadata: {name: one}, spec: {storageClassName: local, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /mnt}}}
      - {<<: *volume, metadata: {name: two}}
      - &claim {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a}, spec: &wants {storageClassName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
      - {<<: *claim, metadata: {name: b}}
      - {<<: *claim, metadata: {name: shared}, spec: {<<: *wants, storageClassName: zonal}}
  - settle
  - apply:
      - &pod {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: &main [{name: main, image: "app:1"}], volumes: [{name: data, persistentVolumeClaim: {claimName: a}}]}}
      - {<<: *pod, metadata: {name: b}, spec: {containers: *main, volumes: [{name: data, persistentVolumeClaim: {claimName: b}}]}}
      - {<<: *pod, metadata: {name: c}, spec: &sharing {containers: *main, volumes: [{name: data, persistentVolumeClaim: {claimName: shared}}]}}
  - advance: 1500ms
  - expect: {kind: Pod, count: 3, match: {status: {phase: Running}}}
  - expect: {kind: Event, that: "items.all(it, it.reason != 'FailedScheduling')"}
  - apply: {<<: *pod, metadata: {name: d}, spec: *sharing}
  - settle
