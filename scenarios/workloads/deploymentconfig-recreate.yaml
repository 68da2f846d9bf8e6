description: >-
  A DeploymentConfig is recreated, with a hook between the versions. The pods of a third version never get ready, so the
  second comes back.
cluster: {controllers: [all, openshift]}
pods: [{image: "web:broken", selector: app=web, readyAfter: never}]
steps:
  - apply: ../manifests/web-deploymentconfig.yaml
  - settle
  - patch:
      kind: dc
      name: web
      merge:
        spec:
          revisionHistoryLimit: 0
          strategy:
            type: Recreate
            rollingParams: null
            recreateParams: {timeoutSeconds: 900, mid: {failurePolicy: Abort, execNewPod: {command: [migrate]}}}
          template: {spec: {containers: [{name: web, image: "web:2"}]}}
  - settle
  - expect: {kind: Pod, name: web-2-hook-mid, match: {status: {phase: Succeeded}}}
  - expect: {kind: ReplicationController, count: 1, match: {status: {readyReplicas: 3}}}
  - patch: {kind: dc, name: web, json: [{op: replace, path: /spec/template/spec/containers/0/image, value: "web:broken"}]}
  - settle
  - expect: {kind: dc, name: web, match: {status: {conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]}}}
  - expect: {kind: Pod, selector: app=web, count: 3, match: {metadata: {labels: {deployment: web-2}}}}
