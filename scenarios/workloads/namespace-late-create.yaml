description: An object comes just after its namespace has been deleted.
steps:
  - apply: {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  - settle
  - delete: {kind: Namespace, name: shop}
  - advance: 1s
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: late, namespace: shop}}
    refused: [403, 404]
  - settle
