description: An autoscaler makes do with a metric that cannot be read, and with pods that are starting or have no load.
steps:
  - apply:
      - apiVersion: apps/v1
        kind: StatefulSet
        metadata: {name: web}
        spec:
          replicas: 4
          podManagementPolicy: Parallel
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec: {containers: [{name: web, image: "web:1", resources: {requests: {cpu: 100m}}}]}
      - apiVersion: autoscaling/v2
        kind: HorizontalPodAutoscaler
        metadata: {name: web}
        spec:
          scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: web}
          maxReplicas: 9
          behavior: {scaleDown: {stabilizationWindowSeconds: 0}}
          metrics:
            - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}
            - {type: External, external: {metric: {name: queue}, target: {type: Value, value: "10"}}}
  - advance: 20s
  - expect:
      kind: hpa
      match: {status: {conditions: [{type: ScalingActive, reason: FailedGetResourceMetric, message: "the HPA was unable to compute the replica count: failed to get cpu resource utilization (percentage of request): no metrics returned, as no load is set"}]}}
  - scale: {kind: StatefulSet, name: web, replicas: 10}
  - advance: 15s
  - expect: {kind: StatefulSet, match: {spec: {replicas: 9}}}
  - scale: {kind: StatefulSet, name: web, replicas: 4}
  - load: {metric: cpu, selector: app=web, each: 10m}
  - advance: 15s
  - expect: {kind: hpa, match: {status: {currentReplicas: 4, conditions: [{type: ScalingActive, reason: FailedGetExternalMetric}]}}}
  - patch: {kind: Pod, name: web-0, merge: {metadata: {annotations: {towtank/ready-after: never}}}}
  - load: {metric: cpu, selector: app=web, each: 100m}
  - advance: 15s
  - expect: {kind: StatefulSet, match: {spec: {replicas: 6}}}
  - load: {metric: cpu, selector: app=web, each: 5m}
  - load: {metric: queue, total: 5}
  - advance: 15s
  - expect: {kind: hpa, match: {status: {desiredReplicas: 3, currentMetrics: [{external: {current: {value: "5"}}}]}}}
  - load: {metric: queue, total: 10}
  - advance: 30s
  - expect: {kind: StatefulSet, match: {spec: {replicas: 3}}}
