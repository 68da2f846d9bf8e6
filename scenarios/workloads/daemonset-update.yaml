description: A DaemonSet gets a new image.
steps:
  - apply:
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: agent}
      spec:
        selector: {matchLabels: {app: agent}}
        template:
          metadata: {labels: {app: agent}}
          spec: {containers: [{name: agent, image: "agent:1"}]}
  - settle
  - patch: {kind: DaemonSet, name: agent, strategic: {spec: {template: {spec: {containers: [{name: agent, image: "agent:2"}]}}}}}
  - settle
  - expect: {kind: Pod, count: 3}
