description: >
  An eviction lands between the controller's count and its write. If the conflict is retried with the same figures,
  they give the spent eviction back, and the last pod can go too (kubernetes#82149, fixed by #82152).
reproduces:
  bugs: [disruption-retry-stale-status]
  violates: budget-holds
steps:
  - apply: [../manifests/web-pods.yaml, ../manifests/web-budget.yaml]
  - settle
  - pause: disruption
  - evict: web-a
  - advance: 1s
  - hold: {process: controller-manager, kind: Pod, for: 5s}
  - hold: {process: controller-manager, kind: PodDisruptionBudget, for: 5s}
  - evict: web-b
  - resume: disruption
  - advance: 1s
  - evict: {name: web-c, refused: 429}
  - settle
  - expect: {kind: Pod, count: 1}
