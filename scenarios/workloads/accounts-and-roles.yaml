description: Token Secrets are filled in and go with their accounts, and an aggregated role follows its parts.
steps:
  - apply:
      - {apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}
      - &token {apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: robot, annotations: {kubernetes.io/service-account.name: robot}}}
      - {<<: *token, metadata: {name: nobody, annotations: {kubernetes.io/service-account.name: nobody}}}
      - {<<: *token, type: Opaque, metadata: {name: plain, annotations: {kubernetes.io/service-account.name: robot}}}
      - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: all, labels: &part {part: "true"}}, aggregationRule: {clusterRoleSelectors: [{matchLabels: *part}]}}
      - &role {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: pods, labels: *part}, rules: [&pods {apiGroups: [""], resources: [pods], verbs: [get]}]}
      - {<<: *role, metadata: {name: more, labels: *part}, rules: [*pods, {<<: *pods, resources: [nodes]}]}
      - {<<: *role, metadata: {name: apart}, rules: [{<<: *pods, resources: [secrets]}]}
  - settle
  - patch: {kind: Secret, name: robot, merge: {data: {ca.crt: null}}}
  - patch: {kind: ClusterRole, name: more, merge: {metadata: {labels: null}}}
  - settle
  - delete: {kind: ServiceAccount, name: robot}
  - settle
  - expect: {kind: Secret, name: plain}
