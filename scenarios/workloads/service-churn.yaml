description: Pods come up behind a Service, and one is deleted.
steps:
  - apply: [../manifests/web-pods.yaml, ../manifests/web-service.yaml]
  - settle
  - delete: {kind: Pod, name: web-b}
  - settle
  - expect: {kind: Endpoints, name: web, that: "size(items[0].subsets[0].addresses) == 2"}
