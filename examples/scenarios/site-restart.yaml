name: site-restart
description: The operator dies just after its first write, and finishes the work when it is back.
steps:
  - apply:
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: sites.example.com}
      spec:
        group: example.com
        scope: Namespaced
        names: {kind: Site, plural: sites}
        versions:
          - name: v1
            served: true
            storage: true
            subresources: {status: {}}
            schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
  - crash: {process: sites, after: {process: sites, kind: Deployment}, for: 30s}
  - apply: {apiVersion: example.com/v1, kind: Site, metadata: {name: blog}, spec: {image: blog, replicas: 2}}
  - advance: 20s
  - expect: {kind: Pod, count: 2}
  - expect: {kind: Site, name: blog, that: "!has(items[0].status)"}
  - settle
  - expect: {kind: Site, name: blog, match: {status: {availableReplicas: 2}}}
