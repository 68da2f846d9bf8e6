# What the cloud holds, each as the spec of a CustomResourceDefinition.
- group: cloud.towtank.dev
  scope: Cluster
  names: {kind: CloudInstance, listKind: CloudInstanceList, plural: cloudinstances, singular: cloudinstance}
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns: [{name: State, type: string, jsonPath: .spec.state}]
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                state: {type: string, enum: [Running, Stopped, Terminated], default: Running}
                instanceType: {type: string}
                region: {type: string}
                zone: {type: string}
                addresses:
                  type: array
                  items:
                    type: object
                    required: [type, address]
                    properties: {type: {type: string}, address: {type: string}}
- group: cloud.towtank.dev
  scope: Cluster
  names:
    {kind: CloudLoadBalancer, listKind: CloudLoadBalancerList, plural: cloudloadbalancers, singular: cloudloadbalancer}
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Service, type: string, jsonPath: .spec.service.name}
        - {name: IP, type: string, jsonPath: .spec.ip}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                service:
                  type: object
                  properties: {namespace: {type: string}, name: {type: string}, uid: {type: string}}
                ip: {type: string}
                nodes: {type: array, items: {type: string}}
                sourceRanges: {type: array, items: {type: string}}
                ports:
                  type: array
                  items:
                    type: object
                    properties: {protocol: {type: string}, port: {type: integer}, nodePort: {type: integer}}
- group: cloud.towtank.dev
  scope: Cluster
  names: {kind: CloudRoute, listKind: CloudRouteList, plural: cloudroutes, singular: cloudroute}
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Destination, type: string, jsonPath: .spec.destination}
        - {name: Node, type: string, jsonPath: .spec.node}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties: {destination: {type: string}, node: {type: string}}
