description: An autoscaler comes up against its rate and its bounds, meets them exactly, and then shares its pods with another.
steps:
  - apply:
      - apiVersion: apps/v1
        kind: ReplicaSet
        metadata: {name: web}
        spec:
          replicas: 3
          selector: {matchLabels: {app: web}}
          template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "web:1"}]}}
      - &autoscaler
        apiVersion: autoscaling/v2
        kind: HorizontalPodAutoscaler
        metadata: {name: web}
        spec:
          scaleTargetRef: {apiVersion: apps/v1, kind: ReplicaSet, name: web}
          minReplicas: 3
          maxReplicas: 12
          metrics: [&queue {type: External, external: {metric: {name: queue}, target: {type: AverageValue, averageValue: "10"}}}]
  - load: {metric: queue, total: 30}
  - advance: 20s
  - expect: {kind: hpa, match: {status: {desiredReplicas: 3, conditions: [&within {type: ScalingLimited, reason: DesiredWithinRange}]}}}
  - load: {metric: queue, total: 130}
  - advance: 15s
  - expect: {kind: hpa, match: {status: {desiredReplicas: 6, conditions: [{type: ScalingLimited, reason: ScaleUpLimit}]}}}
  - advance: 15s
  - expect: {kind: hpa, match: {status: {desiredReplicas: 12, conditions: [{type: ScalingLimited, reason: TooManyReplicas}]}}}
  - load: {metric: queue, total: 120}
  - advance: 10m
  - expect: {kind: hpa, match: {status: {desiredReplicas: 12, conditions: [*within]}}}
  - load: {metric: queue, total: 80}
  - advance: 1m
  - scale: {kind: ReplicaSet, name: web, replicas: 9}
  - advance: 1m
  - load: {metric: queue, total: 40}
  - advance: 150s
  - expect: {kind: ReplicaSet, match: {spec: {replicas: 12}}}
  - advance: 60s
  - expect: {kind: ReplicaSet, match: {spec: {replicas: 8}}}
  - advance: 2m
  - expect: {kind: ReplicaSet, match: {spec: {replicas: 4}}}
  - apply: {<<: *autoscaler, metadata: {name: rival}}
  - advance: 20s
  - expect: {kind: hpa, name: rival, match: {status: {conditions: [{type: ScalingActive, reason: AmbiguousSelector}]}}}
