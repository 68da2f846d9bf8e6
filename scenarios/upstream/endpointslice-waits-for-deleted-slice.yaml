description: >
  A slice is deleted, and the controller hears of that before it has the answer to its own last write. It then notes
  that write, waits for its cache to show it, and so never publishes the Service's pods again.
reproduces: {violates: endpoints-current}
steps:
  - apply: {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}
  - settle
  - pause: {process: endpointslice, for: 5s, after: {verb: update, kind: EndpointSlice}}
  - apply: {apiVersion: v1, kind: Pod, metadata: {name: web, labels: {app: web}}, spec: {containers: [{name: web, image: "web:1"}]}}
  - advance: 1s
  - delete: {kind: EndpointSlice, selector: kubernetes.io/service-name=web}
  - settle
