description: cluster-info is signed with each token that may sign, and loses the signature of one that expires or is deleted.
cluster: {controllers: [all, bootstrap]}
steps:
  - apply:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: cluster-info, namespace: kube-public}, data: {kubeconfig: first}}
      - apiVersion: v1
        kind: Secret
        type: bootstrap.kubernetes.io/token
        metadata: {name: bootstrap-token-aaaaaa, namespace: kube-system}
        stringData: {token-id: aaaaaa, token-secret: 0123456789abcdef, usage-bootstrap-signing: "true"}
      - apiVersion: v1
        kind: Secret
        type: bootstrap.kubernetes.io/token
        metadata: {name: bootstrap-token-bbbbbb, namespace: kube-system}
        stringData:
          {token-id: bbbbbb, token-secret: 0123456789abcdef, usage-bootstrap-signing: "true", expiration: "2025-01-01T02:00:00Z"}
      - apiVersion: v1
        kind: Secret
        type: bootstrap.kubernetes.io/token
        metadata: {name: bootstrap-token-cccccc, namespace: kube-system}
        stringData: {token-id: cccccc, token-secret: 0123456789abcdef, usage-bootstrap-authentication: "true"}
  - settle
  - expect:
      kind: ConfigMap
      namespace: kube-public
      name: cluster-info
      that: items[0].data.all(key, key in ['kubeconfig', 'jws-kubeconfig-aaaaaa', 'jws-kubeconfig-bbbbbb']) && size(items[0].data) == 3
  - patch: {kind: ConfigMap, namespace: kube-public, name: cluster-info, merge: {data: {kubeconfig: second}}}
  - delete: {kind: Secret, namespace: kube-system, name: bootstrap-token-aaaaaa}
  - advance: 3h
  - settle
  - expect: {kind: Secret, namespace: kube-system, count: 1}
  - expect: {kind: ConfigMap, namespace: kube-public, name: cluster-info, that: "size(items[0].data) == 1"}
