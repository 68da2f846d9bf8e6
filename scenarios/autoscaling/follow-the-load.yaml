description: An autoscaler follows a rise in CPU load within a minute, and a fall only after five.
steps:
  - apply: ../manifests/web-deployment.yaml
  - patch: {kind: Deployment, name: web, strategic: {spec: {template: {spec: {containers: [{name: web, resources: {requests: {cpu: 200m}}}]}}}}}
  - apply:
      apiVersion: autoscaling/v2
      kind: HorizontalPodAutoscaler
      metadata: {name: web}
      spec:
        scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
        minReplicas: 2
        maxReplicas: 20
        metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]
  - load: {selector: app=web, metric: cpu, total: 1}
  - advance: 1m
  - expect: {kind: Deployment, name: web, match: {status: {availableReplicas: 10}}}
  - load: {selector: app=web, metric: cpu, total: 300m}
  - advance: 4m
  - expect: {kind: hpa, name: web, match: {status: {desiredReplicas: 10, conditions: [{type: AbleToScale, reason: ScaleDownStabilized}]}}}
  - advance: 90s
  - expect: {kind: Deployment, name: web, match: {status: {replicas: 3}}}
