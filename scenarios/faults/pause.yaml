description: One controller stands still while the others in its process go on.
steps:
  - pause: replicaset
  - apply: ../manifests/web-replicaset.yaml
  - apply: {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  - settle
  - expect: {kind: ServiceAccount, namespace: shop, name: default}
  - expect: {kind: Pod, count: 0}
  - resume: replicaset
  - settle
  - expect: {kind: Pod, count: 3}
