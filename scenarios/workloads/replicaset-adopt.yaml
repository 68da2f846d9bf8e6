description: A ReplicaSet grows while a stray pod turns up for it to adopt.
steps:
  - apply: ../manifests/web-replicaset.yaml
  - settle
  - scale: {kind: ReplicaSet, name: web, replicas: 5}
  - advance: 3ms
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: stray, labels: {app: web}}
      spec: {containers: [{name: web, image: "web:1"}]}
  - settle
