description: An object cites an owner in another namespace.
steps:
  - apply: ../manifests/web-replicaset.yaml
  - settle
  - apply:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: stray
        namespace: kube-public
        ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: $lookup}]
  - settle
