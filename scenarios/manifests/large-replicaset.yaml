# A node has room for one of these pods.
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: large}
spec:
  replicas: 2
  selector: {matchLabels: {app: large}}
  template:
    metadata: {labels: {app: large}}
    spec: {containers: [{name: large, image: "large:1", resources: {requests: {cpu: 20}}}]}
