description: A pod is taken out of its Service, and put back.
steps:
  - apply: [../manifests/web-pods.yaml, ../manifests/web-service.yaml]
  - settle
  - patch: {kind: Pod, name: web-a, merge: {metadata: {labels: {app: debug}}}}
  - settle
  - patch: {kind: Pod, name: web-a, merge: {metadata: {labels: {app: web}}}}
  - settle
  - expect: {kind: Endpoints, name: web, that: "size(items[0].subsets[0].addresses) == 3"}
