description: >-
  Services get serving certificates and ingress IPs, and accounts their pull secrets. Each comes back when it is deleted,
  and goes with its owner.
cluster: {controllers: [all, openshift]}
steps:
  - apply:
      - ../manifests/web-balancer.yaml
      - apiVersion: v1
        kind: Service
        metadata: {name: shop, annotations: {service.beta.openshift.io/serving-cert-secret-name: shop-tls}}
        spec: {type: LoadBalancer, ports: [{port: 443}]}
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: trust, annotations: {service.beta.openshift.io/inject-cabundle: "true"}}}
      - {apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}
  - settle
  - expect: {kind: Service, name: web, that: "items[0].spec.externalIPs[0].startsWith('172.29.')"}
  - expect: {kind: ConfigMap, name: trust, that: "'service-ca.crt' in items[0].data"}
  - expect: {kind: Secret, that: "items.filter(it, it.type == 'kubernetes.io/dockercfg').size() == 4"}
  - delete: {kind: Secret, name: shop-tls}
  - delete: {kind: ServiceAccount, name: robot}
  - delete: {kind: ServiceAccount, name: builder}
  - delete: {kind: Service, name: web}
  - settle
  - expect: {kind: Secret, name: shop-tls, match: {type: kubernetes.io/tls}}
  - apply: ../manifests/web-balancer.yaml
  - delete: {kind: Service, name: shop}
  - settle
  - expect: {kind: Secret, count: 3, match: {type: kubernetes.io/dockercfg}}
