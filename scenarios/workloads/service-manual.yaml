description: Endpoints written by hand are mirrored until their Service gets a selector, and load balancers get addresses.
steps:
  - apply:
      - {apiVersion: v1, kind: Service, metadata: {name: db}, spec: {ports: [{name: sql, port: 5432}]}}
      - apiVersion: v1
        kind: Endpoints
        metadata: {name: db, labels: {team: shop}, annotations: {owner: dba}}
        subsets:
          - {addresses: [{ip: 192.0.2.1, hostname: one}], notReadyAddresses: [{ip: 192.0.2.2}], ports: [{name: sql, port: 5432}]}
          - {addresses: [{ip: 192.0.2.3}, {ip: "2001:db8::1"}], ports: [{name: sql, port: 5433}]}
      - {apiVersion: v1, kind: Service, metadata: {name: any}, spec: &balanced {type: LoadBalancer, ports: [{port: 80}]}}
      - {apiVersion: v1, kind: Service, metadata: {name: fixed}, spec: {<<: *balanced, loadBalancerIP: 192.0.2.9}}
      - {apiVersion: v1, kind: Service, metadata: {name: foreign}, spec: {<<: *balanced, loadBalancerClass: example.com/other}}
  - settle
  - expect: {kind: EndpointSlice, count: 3, match: {metadata: {labels: {team: shop}, annotations: {owner: dba}}}, that: "items.all(it, size(it.metadata.annotations) == 1)"}
  - patch: {kind: Endpoints, name: db, merge: {subsets: [{addresses: [{ip: 192.0.2.2}], ports: [{name: sql, port: 5432}]}]}}
  - patch: {kind: Service, name: fixed, merge: {spec: {loadBalancerIP: 192.0.2.10}}}
  - settle
  - patch: {kind: Endpoints, name: db, merge: {metadata: {labels: {endpointslice.kubernetes.io/skip-mirror: "true"}}}}
  - settle
  - patch: {kind: Endpoints, name: db, merge: {metadata: {labels: null}}}
  - settle
  - patch: {kind: Service, name: db, merge: {spec: {selector: {app: db}}}}
  - settle
