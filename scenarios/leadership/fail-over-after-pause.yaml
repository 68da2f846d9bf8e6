description: >
  The leader stands still, and the standby takes over. Once resumed, the old leader finds that it has lost, and exits.
cluster: {controllerManagers: 2}
steps:
  - apply: ../manifests/web-replicaset.yaml
  - settle
  - pause: controller-manager
  - settle
  - expect: {kind: Lease, namespace: kube-system, that: "items[0].spec.holderIdentity.startsWith('controller-manager-1_')"}
  - resume: controller-manager
  - settle
  - scale: {kind: ReplicaSet, name: web, replicas: 5}
  - settle
  - expect: {kind: Pod, count: 5}
