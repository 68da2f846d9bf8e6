description: Pods come up behind a Service. One is taken out of it and put back, and one is deleted.
steps:
  - apply: [../manifests/web-pods.yaml, ../manifests/web-service.yaml]
  - settle
  - patch: {kind: Pod, name: web-a, merge: {metadata: {labels: {app: debug}}}}
  - settle
  - patch: {kind: Pod, name: web-a, merge: {metadata: {labels: {app: web}}}}
  - settle
  - delete: {kind: Pod, name: web-b}
  - settle
  - expect: {kind: Endpoints, name: web, that: "size(items[0].subsets[0].addresses) == 2"}
