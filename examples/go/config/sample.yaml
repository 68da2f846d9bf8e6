apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: example.com/v1
kind: Store
metadata:
  name: orders
  namespace: shop
spec:
  gibibytes: 1
