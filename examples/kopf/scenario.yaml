name: copier
description: A user asks for one copy. The search finds what keeps it from being made.
operators:
  - name: copier
    command: [kopf, run, --standalone, --namespace, default, copier.py]
steps:
  - settle
  - apply:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: settings, labels: {copy: wanted}}
      data: {colour: blue}
  - settle
