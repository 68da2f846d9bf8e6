name: "</title></script><img src=x onerror=\"window.broken=1\">"
description: "<!--<script> /* DATA */ /* SCRIPT */ <b>bold</b>"
steps:
  - apply:
      apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        name: "<img src=x onerror=window.broken=1>"
        annotations: {note: "</script><img src=x onerror=\"window.broken=1\">"}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: odd}, data: {constructor: a}}
  - patch: {kind: ConfigMap, name: odd, merge: {data: {__proto__: "</SCRIPT ><svg onload=window.broken=1>\u202e"}}}
  - expect: {kind: ConfigMap, name: odd, match: {data: {constructor: "<iframe src=x>"}}}
