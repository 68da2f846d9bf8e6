description: An autoscaler takes the highest of several metrics, and gets there in the steps that its policies allow.
steps:
  - apply:
      - apiVersion: apps/v1
        kind: ReplicaSet
        metadata: {name: web}
        spec:
          replicas: 2
          selector: {matchLabels: {app: web}}
          template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "web:1"}]}}
      - apiVersion: autoscaling/v2
        kind: HorizontalPodAutoscaler
        metadata: {name: web}
        spec:
          scaleTargetRef: {apiVersion: apps/v1, kind: ReplicaSet, name: web}
          maxReplicas: 8
          metrics:
            - {type: External, external: {metric: {name: queue, selector: {matchLabels: {topic: orders}}}, target: {type: AverageValue, averageValue: "10"}}}
            - {type: Pods, pods: {metric: {name: requests}, target: {type: AverageValue, averageValue: "10"}}}
          behavior:
            scaleUp:
              policies: [{type: Pods, value: 1, periodSeconds: 40}, {type: Percent, value: 50, periodSeconds: 40}]
            scaleDown:
              stabilizationWindowSeconds: 40
              selectPolicy: Min
              policies: [{type: Pods, value: 2, periodSeconds: 40}, {type: Percent, value: 40, periodSeconds: 40}]
  - load: {metric: queue, labels: {topic: orders}, total: 70}
  - load: {metric: requests, selector: app=web, total: 20}
  - advance: 35s
  - expect: {kind: hpa, match: {status: {currentReplicas: 3, conditions: [{type: ScalingLimited, status: "True", reason: ScaleUpLimit}]}}}
  - advance: 45s
  - expect: {kind: ReplicaSet, match: {spec: {replicas: 5}}}
  - advance: 45s
  - expect: {kind: ReplicaSet, match: {spec: {replicas: 7}}}
  - load: {metric: queue, labels: {topic: orders}, total: 1}
  - advance: 30s
  - expect: {kind: ReplicaSet, match: {spec: {replicas: 7}}}
  - advance: 45s
  - expect: {kind: hpa, match: {status: {currentReplicas: 5, conditions: [{type: ScalingLimited, status: "True", reason: ScaleDownLimit}]}}}
  - advance: 2m
  - settle
  - expect: {kind: ReplicaSet, match: {spec: {replicas: 2}}}
