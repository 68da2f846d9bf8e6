description: >
  The EndpointSlice controller cannot see its own write, as its watch was refused and has backed off. Its syncs fail until the
  next is minutes away, and `settle` waits for that one too.
schedule: calm
steps:
  - apply:
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web}
        spec:
          replicas: 3
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec: {containers: [{name: web, image: "web:1"}]}
      - {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}
      - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}
  - settle
  - disconnect: {process: controller-manager, kind: ReplicaSet}
  - drain: {node: node-0}
  - interrupt:
      process: controller-manager
      kind: EndpointSlice
      for: 10ms
      after: {process: endpointslice, verb: update, kind: EndpointSlice}
  - drain: {node: node-1}
  - settle
