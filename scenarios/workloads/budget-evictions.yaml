description: Pods are evicted in quick succession, until their budget refuses.
steps:
  - apply: [../manifests/web-pods.yaml, ../manifests/web-budget.yaml]
  - settle
  - evict: web-a
  - advance: 3ms
  - evict: web-b
  - advance: 6ms
  - evict: {name: web-c, refused: 429}
  - settle
  - expect: {kind: Pod, count: 1}
