description: A whole application grows under load, and keeps serving through a drain and the death of a node.
steps:
  - apply: app
  - load: {metric: cpu, namespace: shop, selector: app=web, total: 2400m}
  - advance: 2m
  - expect: {kind: Deployment, namespace: shop, name: web, match: {status: {readyReplicas: 6}}}
  - expect: {kind: PersistentVolumeClaim, namespace: shop, count: 3, match: {status: {phase: Bound}}}

  - drain: node-0
  - settle
  - expect: {kind: Pod, namespace: shop, that: "items.all(pod, pod.spec.nodeName != 'node-0')"}
  - expect: {kind: StatefulSet, namespace: shop, match: {status: {readyReplicas: 3}}}
  - patch: {kind: Node, name: node-0, merge: {spec: {unschedulable: false}}}

  # Its pods leave the Service within a minute, and are replaced five minutes later.
  - crash: node-1
  - advance: 1m
  - expect:
      kind: EndpointSlice
      namespace: shop
      selector: kubernetes.io/service-name=web
      that: "items[0].endpoints.all(it, it.conditions.ready == (it.nodeName != 'node-1'))"
  - advance: 6m
  - expect: {kind: Deployment, namespace: shop, that: "items.all(it, it.status.readyReplicas == it.spec.replicas)"}

  # A StatefulSet waits to be told that the node will not come back with its pod still running.
  - expect: {kind: StatefulSet, namespace: shop, that: "items[0].status.readyReplicas < 3"}
  - delete: {kind: Node, name: node-1}
  - advance: 3m
  - expect: {kind: StatefulSet, namespace: shop, match: {status: {readyReplicas: 3}}}
  - expect: {kind: PersistentVolume, count: 3}
  - expect: {kind: CronJob, namespace: shop, that: "has(items[0].status.lastSuccessfulTime)"}
