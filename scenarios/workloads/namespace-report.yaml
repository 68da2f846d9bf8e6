description: A deleted namespace is left alone for five seconds, is then emptied as far as it can be, and says what remains.
steps:
  - apply:
      - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
      - &map {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop, finalizers: [example.com/hold]}}
      - {<<: *map, metadata: {name: b, namespace: shop, finalizers: [example.com/hold]}}
  - settle
  - delete: {kind: ConfigMap, namespace: shop, name: a}
  - delete: {kind: Namespace, name: shop}
  - advance: 4s
  - expect: {kind: ConfigMap, namespace: shop, count: 3}
  - advance: 2s
  - expect:
      kind: Namespace
      name: shop
      match: {status: {conditions: [{type: NamespaceContentRemaining, message: "Some resources are remaining: configmaps. has 2 resource instances"}]}}
