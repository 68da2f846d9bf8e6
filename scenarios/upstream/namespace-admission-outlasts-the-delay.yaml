description: >
  An API server admits a create by its own cache of namespaces. A deleted namespace is left alone for five seconds so
  that those caches can catch up. One that is further behind admits an object that nothing will ever delete.
cluster: {apiServers: 2}
reproduces: {violates: no-namespace-leftovers}
steps:
  - apply: {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  - settle
  - freeze: apiserver-1
  - delete: {kind: Namespace, name: shop}
  - settle
  - route: {process: user, to: apiserver-1}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: late, namespace: shop}}
