# A valid object of each kind that can be created, without its type and name. Edits go mostly to where one has something.
parts:
  container: &container
    name: app
    image: app:1
    env: [{name: A, value: a}]
    ports: [{name: http, containerPort: 80}]
    resources: {requests: {cpu: 100m}}
    volumeMounts: [{name: data, mountPath: /data}]
  pod: &pod
    containers: [*container]
    volumes: [{name: data}]
  template: &template {metadata: {labels: {app: web}}, spec: *pod}
  selector: &selector {matchLabels: {app: web}}
  job: &job {template: {spec: {<<: *pod, restartPolicy: Never}}}
  claim: &claim {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  rule: &rule {apiGroups: [example.org], apiVersions: [v1], operations: [CREATE], resources: [things]}
  webhooks: &webhooks
    - name: a.example.org
      admissionReviewVersions: [v1]
      clientConfig: {url: "https://127.0.0.1:1/"}
      rules: [*rule]
      sideEffects: None
  role: &role {rules: [{apiGroups: [example.org], resources: [things], verbs: [get]}]}
  binding: &binding {roleRef: {kind: ClusterRole, name: a}, subjects: [{kind: User, name: a}]}
  devices: &devices {devices: {requests: [{name: a, exactly: {deviceClassName: a}}]}}
  review: &review {resourceAttributes: {verb: get, resource: things, namespace: $NS}}
  target: &target {apiVersion: apps/v1, kind: Deployment, name: web}

v1:
  ConfigMap: {data: {a: a}}
  Endpoints: {subsets: [{addresses: [{ip: 10.0.0.1}], ports: [{port: 80}]}]}
  Event: {involvedObject: {kind: Pod, name: a, namespace: $NS}, reason: A}
  LimitRange: {spec: {limits: [{type: Container, max: {cpu: "2"}}]}}
  Namespace: {}
  Node: {spec: {taints: [{key: a, effect: NoSchedule}]}, status: {capacity: {cpu: "1"}}}
  PersistentVolume: {spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /a}}}
  PersistentVolumeClaim: {spec: *claim}
  Pod: {spec: *pod}
  PodTemplate: {template: *template}
  ReplicationController: {spec: {selector: {app: web}, template: *template}}
  ResourceQuota: {spec: {hard: {cpu: "1"}}}
  Secret: {data: {a: YQ==}}
  Service: {spec: {selector: {app: web}, ports: [{name: http, port: 80}]}}
  ServiceAccount: {}
admissionregistration.k8s.io/v1:
  MutatingWebhookConfiguration: {webhooks: *webhooks}
  ValidatingAdmissionPolicy: {spec: {matchConstraints: {resourceRules: [*rule]}, validations: [{expression: "true"}]}}
  ValidatingAdmissionPolicyBinding: {spec: {policyName: a, validationActions: [Deny]}}
  ValidatingWebhookConfiguration: {webhooks: *webhooks}
apiextensions.k8s.io/v1:
  CustomResourceDefinition:
    metadata: {name: things.$NS.example.org}
    spec:
      group: $NS.example.org
      names: {kind: Thing, plural: things}
      scope: Namespaced
      versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
apiregistration.k8s.io/v1:
  APIService: {metadata: {name: v1.$NS.example.org}, spec: {group: $NS.example.org, version: v1, groupPriorityMinimum: 1, versionPriority: 1}}
apps/v1:
  ControllerRevision: {revision: 1, data: {a: 1}}
  DaemonSet: {spec: {selector: *selector, template: *template}}
  Deployment: {spec: {selector: *selector, template: *template}}
  ReplicaSet: {spec: {selector: *selector, template: *template}}
  StatefulSet: {spec: {selector: *selector, template: *template, volumeClaimTemplates: [{metadata: {name: disk}, spec: *claim}]}}
authentication.k8s.io/v1:
  TokenReview: {spec: {token: a}}
authorization.k8s.io/v1:
  LocalSubjectAccessReview: {metadata: {namespace: $NS}, spec: {<<: *review, user: a}}
  SelfSubjectAccessReview: {metadata: {}, spec: *review}
  SubjectAccessReview: {metadata: {}, spec: {<<: *review, user: a}}
autoscaling/v1:
  HorizontalPodAutoscaler: {spec: {maxReplicas: 3, scaleTargetRef: *target}}
autoscaling/v2:
  HorizontalPodAutoscaler:
    spec: {maxReplicas: 3, scaleTargetRef: *target, metrics: [{type: Pods, pods: {metric: {name: a}, target: {type: AverageValue, averageValue: "1"}}}]}
batch/v1:
  CronJob: {spec: {schedule: "0 * * * *", jobTemplate: {spec: *job}}}
  Job: {spec: *job}
certificates.k8s.io/v1:
  CertificateSigningRequest: {spec: {request: $REQUEST, signerName: example.org/a, usages: [client auth]}}
coordination.k8s.io/v1:
  Lease: {spec: {holderIdentity: a}}
discovery.k8s.io/v1:
  EndpointSlice: {addressType: IPv4, endpoints: [{addresses: [10.0.0.1]}], ports: [{port: 80}]}
events.k8s.io/v1:
  Event:
    {action: A, eventTime: "2020-01-02T03:04:05.000000Z", reason: A, regarding: {kind: Pod, name: a, namespace: $NS},
     reportingController: example.org/a, reportingInstance: a, type: Normal}
flowcontrol.apiserver.k8s.io/v1:
  FlowSchema:
    spec:
      priorityLevelConfiguration: {name: a}
      rules: [{subjects: [{kind: User, user: {name: a}}], resourceRules: [{apiGroups: [a], resources: [things], verbs: [get], clusterScope: true}]}]
  PriorityLevelConfiguration: {spec: {type: Limited, limited: {limitResponse: {type: Queue, queuing: {queues: 16}}}}}
networking.k8s.io/v1:
  Ingress:
    spec: {rules: [{host: a.example.org, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
  IngressClass: {spec: {controller: example.org/a}}
  IPAddress: {metadata: {name: 192.0.2.1}, spec: {parentRef: {resource: things, name: a}}}
  NetworkPolicy: {spec: {podSelector: *selector, ingress: [{from: [{ipBlock: {cidr: 10.1.0.0/16}}], ports: [{port: 80}]}]}}
  ServiceCIDR: {spec: {cidrs: [192.0.2.0/24]}}
node.k8s.io/v1:
  RuntimeClass: {handler: a}
policy/v1:
  PodDisruptionBudget: {spec: {maxUnavailable: 1, selector: *selector}}
rbac.authorization.k8s.io/v1:
  ClusterRole: *role
  ClusterRoleBinding: *binding
  Role: *role
  RoleBinding: *binding
resource.k8s.io/v1:
  DeviceClass: {spec: {selectors: [{cel: {expression: "true"}}]}}
  ResourceClaim: {spec: *devices}
  ResourceClaimTemplate: {spec: {spec: *devices}}
  ResourceSlice: {spec: {driver: example.org, nodeName: a, pool: {name: a, generation: 1, resourceSliceCount: 1}, devices: [{name: a}]}}
scheduling.k8s.io/v1:
  PriorityClass: {value: 1}
storage.k8s.io/v1:
  CSIDriver: {spec: {}}
  CSINode: {spec: {drivers: [{name: example.org, nodeID: a}]}}
  CSIStorageCapacity: {storageClassName: a, capacity: 1Gi}
  StorageClass: {provisioner: example.org/a}
  VolumeAttachment: {spec: {attacher: example.org, nodeName: a, source: {persistentVolumeName: a}}}
  VolumeAttributesClass: {driverName: example.org, parameters: {a: a}}
