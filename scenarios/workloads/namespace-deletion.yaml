description: A namespace with a slow pod and a held object is deleted, beside one whose defaults are removed and changed.
steps:
  - apply:
      - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
      - {apiVersion: v1, kind: Namespace, metadata: {name: kept}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: held, namespace: shop, finalizers: [example.com/hold]}}
      - apiVersion: apps/v1
        kind: ReplicaSet
        metadata: {name: web, namespace: shop}
        spec:
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}, annotations: {towtank/stop-after: 10s}}
            spec: {containers: [{name: web, image: "web:1"}]}
  - settle
  - delete: {kind: Namespace, name: shop}
  - delete: {kind: ServiceAccount, namespace: kept, name: default}
  - patch: {kind: ConfigMap, namespace: kept, name: kube-root-ca.crt, merge: {data: {extra: "1"}}}
  - settle
  - patch: {kind: ConfigMap, namespace: shop, name: held, merge: {metadata: {finalizers: null}}}
  - delete: {kind: ConfigMap, namespace: kept, name: kube-root-ca.crt}
  - settle
  - expect: {kind: Namespace, name: shop, count: 0}
