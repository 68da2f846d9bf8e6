description: >
  Admission charges a new pod to the quota, but the controller's pod cache lacks it. The controller's next count
  overwrites the charge, and so a pod more than the quota allows is let in (kubernetes#123434).
reproduces: {violates: within-quota}
steps:
  - apply: {apiVersion: v1, kind: ResourceQuota, metadata: {name: room}, spec: {hard: {pods: 3}}}
  - apply: ../manifests/web-pods.yaml
  - settle
  - delete: {kind: Pod, name: web-a}
  - settle
  - hold: {process: controller-manager, kind: Pod}
  - apply: {apiVersion: v1, kind: Pod, metadata: {name: third}, spec: {containers: [{name: web, image: "web:1"}]}}
  - advance: 5m
  - apply: {apiVersion: v1, kind: Pod, metadata: {name: fourth}, spec: {containers: [{name: web, image: "web:1"}]}}
