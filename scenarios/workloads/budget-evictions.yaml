description: Pods are evicted one after another, until their budget refuses.
steps:
  - apply: [../manifests/web-pods.yaml, ../manifests/web-budget.yaml]
  - settle
  - evict: web-a
  - settle
  - evict: web-b
  - settle
  - evict: {name: web-c, refused: 429}
  - settle
  - expect: {kind: Pod, count: 1}
