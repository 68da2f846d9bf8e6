# Run this with `towtank run FILE`. `towtank schema` prints a JSON Schema for your editor.
version: 1
description: A ReplicaSet keeps its pods although the controller manager crashes while it creates them.

# Each seed is another interleaving, and one seed always gives the same run.
seed: 0
cluster: {nodes: 3}

# Your own invariants, in CEL, beside those of `towtank list invariants`.
invariants:
  - {name: never-over-three, kind: Pod, selector: app=web, always: size(items) <= 3}

steps:
  # A fault strikes at once, or with `after` just after a request. With `for` it is undone after that long.
  - crash:
      process: controller-manager
      after: {verb: create, kind: Pod, nth: 2}
      for: 10s

  # An object, the path of a manifest file, or a list of these.
  - apply:
      apiVersion: apps/v1
      kind: ReplicaSet
      metadata: {name: web}
      spec:
        replicas: 3
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec: {containers: [{name: web, image: "web:1"}]}

  # Time passes only in `advance` and `settle`.
  - advance: 5s
  - expect: {kind: Pod, selector: app=web, count: 2}
  - settle
  - expect: {kind: ReplicaSet, name: web, match: {status: {readyReplicas: 3}}}
