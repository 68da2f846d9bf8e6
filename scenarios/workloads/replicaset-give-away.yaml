description: A ReplicaSet's pod is handed to another owner, and is then left with none.
steps:
  - apply:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: keeper}}
      - {apiVersion: v1, kind: Pod, metadata: {name: gift, labels: {app: web}}, spec: {containers: [{name: web, image: "web:1"}]}}
      - ../manifests/web-replicaset.yaml
  - settle
  - patch: {kind: Pod, name: gift, merge: {metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: keeper, uid: $lookup, controller: true}]}}}
  - settle
  - patch: {kind: Pod, name: gift, merge: {metadata: {ownerReferences: null}}}
  - settle
