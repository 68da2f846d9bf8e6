description: A StatefulSet's pods keep apart, each gets a volume in its zone, and one is deleted and finds its way back.
steps:
  - apply:
      - apiVersion: storage.k8s.io/v1
        kind: StorageClass
        metadata: {name: zonal}
        provisioner: towtank/volumes
        volumeBindingMode: WaitForFirstConsumer
      - apiVersion: apps/v1
        kind: StatefulSet
        metadata: {name: db}
        spec:
          replicas: 3
          selector: {matchLabels: {app: db}}
          template:
            metadata: {labels: {app: db}}
            spec:
              containers: [{name: db, image: "db:1"}]
              affinity:
                podAntiAffinity:
                  requiredDuringSchedulingIgnoredDuringExecution:
                    - {labelSelector: {matchLabels: {app: db}}, topologyKey: kubernetes.io/hostname}
          volumeClaimTemplates:
            - metadata: {name: data}
              spec: {storageClassName: zonal, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  - settle
  - delete: {kind: Pod, name: db-1}
  - settle
  - expect: {kind: Pod, count: 3, match: {status: {phase: Running}}}
  - expect: {kind: PersistentVolume, count: 3, match: {status: {phase: Bound}}}
