description: >
  An object cites an owner in another namespace, and a restarted collector sees it first. One that knows owners by
  UID alone finds none there, and collects the owner's rightful pods (kubernetes#65200, fixed by #92743).
reproduces:
  bugs: [gc-trust-owner-uid-across-namespaces]
  violates: live-owner
steps:
  - apply: ../manifests/web-replicaset.yaml
  - settle
  - crash: controller-manager
  - apply:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: stray
        namespace: kube-public
        ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: $lookup}]
  - hold: {process: controller-manager, kind: ReplicaSet, for: 1m}
  - hold: {process: controller-manager, kind: Pod, for: 1s}
  - start: controller-manager
  - settle
  - expect: {kind: ConfigMap, namespace: kube-public, name: stray, count: 0}
  - expect: {kind: Pod, count: 3}
