description: >-
  A BuildConfig builds when it is made, when its base image changes and when it is asked to, one Build at a time. Each
  image is rolled out by a DeploymentConfig, and old Builds are pruned. A Deployment follows the base.
cluster: {controllers: [all, openshift]}
pods: [{selector: openshift.io/build.name, exitAfter: 20s}]
steps:
  - apply:
      - {apiVersion: image.openshift.io/v1, kind: ImageStream, metadata: {name: web}}
      - apiVersion: image.openshift.io/v1
        kind: ImageStream
        metadata: {name: base}
        spec: {tags: [{name: latest, from: {kind: DockerImage, name: "base:1"}}]}
      - apiVersion: build.openshift.io/v1
        kind: BuildConfig
        metadata: {name: web}
        spec:
          successfulBuildsHistoryLimit: 2
          source: {git: {uri: "https://example.com/web.git"}}
          strategy: {sourceStrategy: {from: {kind: ImageStreamTag, name: "base:latest"}}}
          output: {to: {kind: ImageStreamTag, name: "web:latest"}}
          triggers: [{type: ConfigChange}, {type: ImageChange, imageChange: {}}]
      - apiVersion: apps.openshift.io/v1
        kind: DeploymentConfig
        metadata: {name: web}
        spec:
          replicas: 2
          triggers:
            - {type: ImageChange, imageChangeParams: {automatic: true, containerNames: [web], from: {name: "web:latest"}}}
          template:
            metadata: {labels: {app: web}}
            spec: {containers: [{name: web, image: " "}]}
      - apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: tools
          annotations:
            image.openshift.io/triggers: >-
              [{"from": {"kind": "ImageStreamTag", "name": "base:latest"},
                "fieldPath": "spec.template.spec.containers[?(@.name==\"shell\")].image"}]
        spec:
          selector: {matchLabels: {app: tools}}
          template:
            metadata: {labels: {app: tools}}
            spec: {containers: [{name: shell, image: unknown}]}
  - settle
  - expect: {kind: Build, count: 1, match: {status: {phase: Complete}}}
  - expect: {kind: Pod, selector: deployment=web-1, count: 2}
  - patch: {kind: ImageStream, name: base, json: [{op: replace, path: /spec/tags/0/from/name, value: "base:2"}]}
  - settle
  - expect: {kind: Pod, selector: app=tools, count: 1, match: {spec: {containers: [{name: shell, image: "base:2"}]}}}
  - rollout: {restart: bc/web}
  - rollout: {restart: bc/web}
  - settle
  - expect: {kind: Build, that: "items.map(it, it.metadata.name) == ['web-3', 'web-4']", match: {status: {phase: Complete}}}
  - expect: {kind: Pod, selector: app=web, count: 2, match: {status: {phase: Running}}}
