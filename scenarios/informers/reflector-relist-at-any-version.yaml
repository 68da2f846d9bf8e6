description: >
  A relist reaches an API server whose cache is from before the pods were created. An informer that accepts
  data of any age takes them for deleted (kubernetes#59848, fixed by #83520).
cluster: {apiServers: 2}
reproduces:
  bugs: [reflector-relist-at-any-version]
  violates: no-surplus-pods
steps:
  - settle
  - freeze: apiserver-1
  - apply: ../manifests/web-replicaset.yaml
  - settle
  - route: {process: controller-manager, to: apiserver-1}
  - disconnect: {process: controller-manager, kind: Pod}
  - settle
  - expect: {kind: Pod, count: 3}
