description: Services of several shapes select pods that differ in ports, readiness and host names, and are then edited.
steps:
  - apply:
      - {apiVersion: v1, kind: Service, metadata: {name: web, labels: {team: shop}}, spec: {selector: &web {app: web}, trafficDistribution: PreferClose, ports: [{name: http, port: 80, targetPort: http, appProtocol: http}, {name: dns, port: 53, protocol: UDP}]}}
      - {apiVersion: v1, kind: Service, metadata: {name: peers}, spec: {selector: *web, clusterIP: None, publishNotReadyAddresses: true}}
      - {apiVersion: v1, kind: Service, metadata: {name: alias}, spec: {selector: *web, type: ExternalName, externalName: example.com}}
      - &pod {apiVersion: v1, kind: Pod, metadata: {name: a, labels: *web, annotations: {towtank/stop-after: 5s}}, spec: {hostname: a, subdomain: peers, containers: [{name: web, image: "web:1", ports: [{name: http, containerPort: 8080}]}]}}
      - {<<: *pod, metadata: {name: b, labels: *web, annotations: {towtank/ready-after: 3s}}, spec: {containers: [{name: web, image: "web:1", ports: [{name: http, containerPort: 9090}]}]}}
      - {<<: *pod, metadata: {name: c, labels: *web, annotations: {towtank/exit-after: 5s}}, spec: {restartPolicy: Never, containers: [{name: web, image: "web:1"}]}}
  - settle
  - expect: {kind: Endpoints, count: 2}
  - patch: {kind: Service, name: web, merge: {metadata: {labels: {team: platform}}, spec: {trafficDistribution: PreferSameNode, ports: [{name: http, port: 80, targetPort: 8000}]}}}
  - settle
  - delete: {kind: Pod, name: a}
  - settle
  - delete: {kind: EndpointSlice, selector: kubernetes.io/service-name=web}
  - delete: {kind: Service, name: peers}
  - settle
  - delete: {kind: Pod, name: b}
  - settle
