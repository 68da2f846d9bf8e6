description: >
  The controller manager restarts during a partitioned rollout. A sync that does not wait for the list of revisions
  cannot find the current one, and puts the update in its place (kubernetes#56355, fixed by #56356).
reproduces:
  bugs: [statefulset-skip-revision-cache-sync]
  violates: partition-holds
steps:
  - apply: ../manifests/db-statefulset.yaml
  - settle
  - patch:
      kind: StatefulSet
      name: db
      strategic:
        spec:
          replicas: 2
          updateStrategy: {rollingUpdate: {partition: 1}}
          template: {spec: {containers: [{name: db, image: "db:2"}]}}
  - settle
  - hold: {process: controller-manager, kind: ControllerRevision, for: 5s}
  - restart: controller-manager
  - settle
  - delete: {kind: Pod, name: db-0}
  - settle
  - expect: {kind: Pod, name: db-0, match: {spec: {containers: [{name: db, image: "db:1"}]}}}
