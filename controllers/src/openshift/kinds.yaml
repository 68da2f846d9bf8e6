# OpenShift's kinds, each as the spec of a CustomResourceDefinition. Their defaults are in their strategies.
- group: apps.openshift.io
  scope: Namespaced
  names:
    kind: DeploymentConfig
    listKind: DeploymentConfigList
    plural: deploymentconfigs
    singular: deploymentconfig
    shortNames: [dc]
    categories: [all]
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
        scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas, labelSelectorPath: .spec.selector}
      additionalPrinterColumns:
        - {name: Revision, type: integer, jsonPath: .status.latestVersion}
        - {name: Desired, type: integer, jsonPath: .spec.replicas}
        - {name: Current, type: integer, jsonPath: .status.updatedReplicas}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: &open {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              properties:
                replicas: &count {type: integer, minimum: 0, maximum: &most 2147483647}
                minReadySeconds: *count
                revisionHistoryLimit: *count
                paused: &flag {type: boolean}
                test: *flag
                selector: &labels {type: object, additionalProperties: &text {type: string}}
                template: *open
                triggers:
                  type: array
                  items:
                    type: object
                    required: [type]
                    properties:
                      type: {type: string, enum: [ConfigChange, ImageChange]}
                      imageChangeParams:
                        type: object
                        properties:
                          automatic: *flag
                          containerNames: &texts {type: array, items: *text}
                          from: *open
                          lastTriggeredImage: *text
                strategy:
                  type: object
                  properties:
                    type: {type: string, enum: ["", Rolling, Recreate, Custom]}
                    activeDeadlineSeconds: &positive {type: integer, minimum: 1, maximum: *most}
                    annotations: *labels
                    labels: *labels
                    resources: *open
                    customParams: *open
                    rollingParams:
                      type: object
                      properties:
                        intervalSeconds: *positive
                        updatePeriodSeconds: *positive
                        timeoutSeconds: *positive
                        maxSurge: &share {x-kubernetes-int-or-string: true, pattern: "^[0-9]{1,9}%$", minimum: 0, maximum: *most}
                        maxUnavailable: *share
                        pre: &hook
                          type: object
                          required: [failurePolicy]
                          properties:
                            failurePolicy: {type: string, enum: [Abort, Retry, Ignore]}
                            tagImages: &list {type: array, items: *open}
                            execNewPod:
                              type: object
                              required: [command]
                              properties: {command: *texts, containerName: *text, env: *list, volumes: *texts}
                        post: *hook
                    recreateParams:
                      type: object
                      properties: {timeoutSeconds: *positive, pre: *hook, mid: *hook, post: *hook}
- group: build.openshift.io
  scope: Namespaced
  names:
    {kind: BuildConfig, listKind: BuildConfigList, plural: buildconfigs, singular: buildconfig, shortNames: [bc], categories: [all]}
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Type, type: string, jsonPath: .spec.strategy.type}
        - {name: Latest, type: integer, jsonPath: .status.lastVersion}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: *open
            spec:
              type: object
              properties:
                runPolicy: {type: string, enum: ["", Serial, SerialLatestOnly, Parallel]}
                successfulBuildsHistoryLimit: *count
                failedBuildsHistoryLimit: *count
                triggers: *list
                completionDeadlineSeconds: *positive
                mountTrustedCA: *flag
                nodeSelector: *labels
                output: *open
                postCommit: *open
                resources: *open
                revision: *open
                serviceAccount: *text
                source: *open
                strategy: *open
- group: build.openshift.io
  scope: Namespaced
  names: {kind: Build, listKind: BuildList, plural: builds, singular: build, categories: [all]}
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Type, type: string, jsonPath: .spec.strategy.type}
        - {name: Status, type: string, jsonPath: .status.phase}
      schema:
        openAPIV3Schema: {type: object, properties: {spec: *open, status: *open}}
- group: image.openshift.io
  scope: Namespaced
  names:
    {kind: ImageStream, listKind: ImageStreamList, plural: imagestreams, singular: imagestream, shortNames: [is], categories: [all]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns: [{name: Image Repository, type: string, jsonPath: .status.dockerImageRepository}]
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: *open
            spec:
              type: object
              properties: {dockerImageRepository: *text, lookupPolicy: *open, tags: *list}
# Most applications have one. No router runs, so it is only stored.
- group: route.openshift.io
  scope: Namespaced
  names: {kind: Route, listKind: RouteList, plural: routes, singular: route, categories: [all]}
  versions:
    - {name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: *open}}
