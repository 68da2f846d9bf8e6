description: An autoscaler follows a load up to its bound, holds through a small change and a dip, and comes down after five minutes.
steps:
  - apply:
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web}
        spec:
          replicas: 1
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec: {containers: [{name: web, image: "web:1", resources: {requests: {cpu: 100m}}}]}
      - apiVersion: autoscaling/v2
        kind: HorizontalPodAutoscaler
        metadata: {name: web}
        spec:
          scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          minReplicas: 2
          maxReplicas: 6
          metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]
  - settle
  - expect: {kind: hpa, match: {status: {desiredReplicas: 2, conditions: [{type: ScalingActive, status: "False", reason: FailedGetResourceMetric}]}}}
  - load: {metric: cpu, selector: app=web, total: 150m}
  - settle
  - expect: {kind: hpa, match: {status: {currentReplicas: 3, currentMetrics: [{resource: {current: {averageUtilization: 50, averageValue: 50m}}}]}}}
  - load: {metric: cpu, selector: app=web, total: 162m}
  - settle
  - expect: {kind: hpa, match: {status: {currentReplicas: 3, conditions: [{type: ScalingLimited, status: "False", reason: DesiredWithinRange}]}}}
  - load: {metric: cpu, selector: app=web, total: 900m}
  - settle
  - expect: {kind: hpa, match: {status: {currentReplicas: 6, conditions: [{type: ScalingLimited, status: "True", reason: TooManyReplicas}]}}}
  - load: {metric: cpu, selector: app=web, total: 30m}
  - advance: 4m
  - expect: {kind: hpa, match: {status: {currentReplicas: 6, conditions: [{type: AbleToScale, reason: ScaleDownStabilized}]}}}
  - advance: 2m
  - settle
  - expect: {kind: hpa, match: {status: {currentReplicas: 2, conditions: [{type: ScalingLimited, status: "True", reason: TooFewReplicas}]}}}
  - scale: {kind: Deployment, name: web, replicas: 0}
  - settle
  - expect: {kind: hpa, match: {status: {desiredReplicas: 0, conditions: [{type: ScalingActive, reason: ScalingDisabled}]}}}
