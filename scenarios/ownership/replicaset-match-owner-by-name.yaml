description: >
  A ReplicaSet is deleted and made again while nothing collects its pods. If references are matched by name, the
  new set counts its predecessor's pods and creates none (kubernetes#24946, fixed by #41984).
cluster: {controllers: [all, -garbage-collector]}
reproduces:
  bugs: [replicaset-match-owner-by-name]
  violates: converged
steps:
  - apply: ../manifests/web-replicaset.yaml
  - settle
  - delete: {kind: ReplicaSet, name: web}
  - apply: ../manifests/web-replicaset.yaml
