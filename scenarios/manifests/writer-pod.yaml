apiVersion: v1
kind: Pod
metadata: {name: writer}
spec:
  containers: [{name: writer, image: "writer:1"}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
