description: >
  A sync lists the pods, and waits while it adopts one. Meanwhile the cache gains the pods that were expected.
  If expectations are read only then, they vouch for a list that lacks those pods (kubernetes#8138).
reproduces:
  bugs: [replicaset-read-expectations-after-pods]
  violates: no-surplus-pods
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: stray, labels: {app: web}}
      spec: {containers: [{name: web, image: "web:1"}]}
  - settle
  - hold: {process: controller-manager, kind: Pod}
  - apply: ../manifests/web-replicaset.yaml
  - settle
  - pause: {process: replicaset, after: {verb: patch, kind: Pod, name: stray}}
  - patch: {kind: ReplicaSet, name: web, merge: {metadata: {annotations: {note: sync-again}}}}
  - settle
  - release: {process: controller-manager, kind: Pod}
  - settle
  - resume: replicaset
  - settle
  - expect: {kind: Pod, count: 3}
