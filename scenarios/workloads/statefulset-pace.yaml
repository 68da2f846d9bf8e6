description: Parallel pods come and go all at once, and ordered ones give up an unready pod only if it is the lowest such.
steps:
  - apply:
      - &set
        apiVersion: apps/v1
        kind: StatefulSet
        metadata: {name: parallel}
        spec:
          replicas: 3
          podManagementPolicy: Parallel
          selector: {matchLabels: {app: parallel}}
          template:
            metadata: {labels: {app: parallel}, annotations: {towtank/ready-after: never, towtank/stop-after: 5s}}
            spec: &spec {containers: [{name: db, image: "db:1"}]}
      - <<: *set
        metadata: {name: db}
        spec: {replicas: 5, selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}}, spec: *spec}}
      - {apiVersion: v1, kind: Pod, metadata: {name: stranger, labels: {app: db}}, spec: *spec}
  - settle
  - expect: {kind: Pod, count: 9}
  - scale: {kind: StatefulSet, name: parallel, replicas: 0}
  - patch: {kind: Pod, name: db-2, merge: &unready {metadata: {annotations: {towtank/ready-after: never}}}}
  - patch: {kind: Pod, name: db-3, merge: *unready}
  - advance: 7s
  - expect: {kind: Pod, count: 6}
  - scale: {kind: StatefulSet, name: db, replicas: 1}
  - settle
  - patch: {kind: Pod, name: db-2, merge: {metadata: {annotations: null}}}
  - settle
  - patch: {kind: Pod, name: db-0, merge: {metadata: {finalizers: [example.com/hold]}, spec: {activeDeadlineSeconds: 1}}}
  - settle
