description: A claim is deleted while a pod uses it, and then the pod is made again without the claim.
steps:
  - apply: ../manifests/data-claim.yaml
  - settle
  - apply: ../manifests/writer-pod.yaml
  - settle
  - delete: {kind: PersistentVolumeClaim, name: data}
  - settle
  - delete: {kind: Pod, name: writer, gracePeriod: 0}
  - apply: {apiVersion: v1, kind: Pod, metadata: {name: writer}, spec: {containers: [{name: writer, image: "writer:2"}]}}
  - settle
  - expect: {kind: PersistentVolumeClaim, count: 0}
