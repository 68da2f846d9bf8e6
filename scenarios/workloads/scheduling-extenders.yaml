description: >-
  An extender filters and ranks the nodes for the pods that use its resource. A second is down, but ignorable. A pod
  that it lets pass nowhere shows its reason.
cluster:
  scheduler:
    extenders:
      - urlPrefix: http://licences.example/scheduler
        filterVerb: filter
        prioritizeVerb: prioritize
        weight: 100
        nodeCacheCapable: true
        managedResources: [{name: example.com/licence, ignoredByScheduler: true}]
      - {urlPrefix: "http://storage.example", filterVerb: filter, managedResources: [{name: example.com/disk, ignoredByScheduler: true}]}
      - {urlPrefix: "http://optional.example", filterVerb: filter, ignorable: true}
http:
  - url: http://licences.example/scheduler/filter
    body: {nodeNames: [node-1, node-2], failedNodes: {node-0: no licence}}
  - url: http://licences.example/scheduler/prioritize
    body: [{host: node-1, score: 0}, {host: node-2, score: 10}]
  - url: http://storage.example/filter
    body: {failedAndUnresolvableNodes: {node-0: no disk, node-1: no disk, node-2: no disk}}
  - {url: "http://optional.example/filter", status: 503}
steps:
  - apply:
      - ../manifests/web-deployment.yaml
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {name: licensed}
        spec:
          replicas: 3
          selector: {matchLabels: {app: licensed}}
          template:
            metadata: {labels: {app: licensed}}
            spec: {containers: [{name: main, image: "licensed:1", resources: {limits: {example.com/licence: 1}}}]}
      - apiVersion: v1
        kind: Pod
        metadata: {name: diskless}
        spec: {containers: [{name: main, image: "db:1", resources: {limits: {example.com/disk: 1}}}]}
  - settle
  - expect: {kind: Pod, selector: app=web, count: 3, match: {status: {phase: Running}}}
  - expect: {kind: Pod, selector: app=licensed, count: 3, that: "items.all(it, it.spec.nodeName != 'node-0')"}
  - expect: {kind: Pod, name: diskless, that: "items[0].status.conditions[0].message.contains('3 no disk')"}
