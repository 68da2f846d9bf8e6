description: A ReplicaSet is deleted and made again under its name, while nothing collects the pods of the first.
cluster: {controllers: [all, -garbage-collector]}
steps:
  - apply: ../manifests/web-replicaset.yaml
  - settle
  - delete: {kind: ReplicaSet, name: web}
  - apply: ../manifests/web-replicaset.yaml
