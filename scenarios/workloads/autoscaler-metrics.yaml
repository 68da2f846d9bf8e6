description: Autoscalers read an object's metric and a container's, over pods of which one is not ready, and one has no target.
steps:
  - apply:
      - apiVersion: apps/v1
        kind: StatefulSet
        metadata: {name: db}
        spec:
          replicas: 2
          podManagementPolicy: Parallel
          selector: {matchLabels: {app: db}}
          template:
            metadata: {labels: {app: db}}
            spec: {containers: [{name: proxy, image: "proxy:1"}, {name: db, image: "db:1", resources: {requests: {memory: 100Mi}}}]}
      - apiVersion: apps/v1
        kind: ReplicaSet
        metadata: {name: web}
        spec:
          replicas: 2
          selector: {matchLabels: {app: web}}
          template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "web:1"}]}}
  - settle
  - apply:
      - apiVersion: autoscaling/v2
        kind: HorizontalPodAutoscaler
        metadata: {name: db}
        spec:
          scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: db}
          maxReplicas: 4
          metrics: [{type: ContainerResource, containerResource: {name: memory, container: db, target: {type: Utilization, averageUtilization: 100}}}]
      - apiVersion: autoscaling/v2
        kind: HorizontalPodAutoscaler
        metadata: {name: web}
        spec:
          scaleTargetRef: {apiVersion: apps/v1, kind: ReplicaSet, name: web}
          maxReplicas: 5
          behavior: {scaleDown: {selectPolicy: Disabled}}
          metrics:
            - type: Object
              object: {describedObject: {apiVersion: v1, kind: Service, name: web}, metric: {name: hits}, target: {type: AverageValue, averageValue: "100"}}
      - {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: lost}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: none}, maxReplicas: 2}}
  - load: {metric: hits, kind: Service, name: web, total: 300}
  - load: {metric: memory, selector: app=db, container: db, each: 150Mi}
  - settle
  - expect: {kind: hpa, name: db, match: {status: {currentReplicas: 4, currentMetrics: [{containerResource: {current: {averageUtilization: 150}}}]}}}
  - expect: {kind: hpa, name: web, match: {status: {currentReplicas: 3, currentMetrics: [{object: {current: {averageValue: "100"}}}]}}}
  - expect: {kind: hpa, name: lost, match: {status: {conditions: [{type: AbleToScale, status: "False", reason: FailedGetScale}]}}}
  - patch: {kind: Pod, name: db-0, merge: {metadata: {annotations: {towtank/ready-after: never}}}}
  - patch: {kind: hpa, name: db, merge: {spec: {maxReplicas: 3}}}
  - load: {metric: hits, kind: Service, name: web, total: 10}
  - settle
  - expect: {kind: StatefulSet, match: {spec: {replicas: 3}}}
  - expect: {kind: ReplicaSet, match: {spec: {replicas: 3}}}
