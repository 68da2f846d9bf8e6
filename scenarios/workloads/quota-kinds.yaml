description: Quotas count compute, storage and objects within scopes, as these come, finish and go, and as the limits change.
ignore: [quota-recount-from-stale-cache]
steps:
  - apply:
      - {apiVersion: v1, kind: ResourceQuota, metadata: {name: all}, spec: {hard: {pods: "3", requests.cpu: "1", requests.storage: 5Gi, services: "2", count/configmaps: "5"}}}
      - {apiVersion: v1, kind: ResourceQuota, metadata: {name: timed}, spec: {scopes: [Terminating], hard: {pods: "1"}}}
      - apiVersion: apps/v1
        kind: ReplicaSet
        metadata: {name: web}
        spec:
          replicas: 2
          selector: {matchLabels: {app: web}}
          template: {metadata: {labels: {app: web}}, spec: &spec {containers: [{name: web, image: "web:1", resources: {requests: {cpu: 200m}}}]}}
      - {apiVersion: v1, kind: Pod, metadata: {name: once}, spec: {<<: *spec, activeDeadlineSeconds: 5}}
      - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}
      - {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}
  - settle
  - scale: {kind: ReplicaSet, name: web, replicas: 5}
  - delete: {kind: PersistentVolumeClaim, name: data}
  - delete: {kind: Service, name: web}
  - settle
  - expect: {kind: ResourceQuota, name: all, match: {status: {used: {pods: "3", requests.cpu: 600m, requests.storage: "0", services: "0"}}}}
  - patch: {kind: ResourceQuota, name: all, merge: {spec: {hard: {pods: "6", services: null, secrets: "1"}}}}
  - settle
  - scale: {kind: ReplicaSet, name: web, replicas: 1}
  - settle
