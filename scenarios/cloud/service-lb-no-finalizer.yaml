description: >-
  A Service is deleted while the controller manager is down. Without the finalizer nothing tells of it afterwards, and
  its load balancer stays in the cloud.
cluster: {controllers: [all, cloud]}
reproduces:
  bugs: [service-lb-no-finalizer]
  violates: no-leaked-load-balancer
steps:
  - apply: ../manifests/web-balancer.yaml
  - settle
  - crash: controller-manager
  - delete: {kind: Service, name: web}
  - advance: 10s
  - start: controller-manager
