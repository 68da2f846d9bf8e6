description: >
  One API server learns two seconds late that a namespace is being deleted, and admits an object into it. Unless the
  controller waits before it empties the namespace, the object outlives it (kubernetes#36891, mitigated by #37431).
cluster: {apiServers: 2}
reproduces:
  bugs: [namespace-no-deletion-delay]
  violates: no-namespace-leftovers
steps:
  - apply: {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  - settle
  - freeze: {server: apiserver-1, for: 2s}
  - delete: {kind: Namespace, name: shop}
  - advance: 1s
  - route: {process: user, to: apiserver-1}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: late, namespace: shop}}
  - settle
  - expect: {kind: ConfigMap, namespace: shop, count: 0}
