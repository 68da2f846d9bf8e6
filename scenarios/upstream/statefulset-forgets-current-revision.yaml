description: >
  A set is updated before its first revision has reached the cache. The sync cannot find status.currentRevision and
  takes the update revision for it, so a pod below the partition would come back on the new template. It is the
  fallback that kubernetes#56355 met after a restart; waiting for the first list does not help against lag.
reproduces: {violates: partition-holds}
steps:
  - settle
  - hold: {process: controller-manager, kind: ControllerRevision}
  - apply:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        replicas: 2
        updateStrategy: {rollingUpdate: {partition: 1}}
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec: {containers: [{name: db, image: "db:1"}]}
  - settle
  - patch: {kind: StatefulSet, name: db, strategic: {spec: {template: {spec: {containers: [{name: db, image: "db:2"}]}}}}}
  - settle
