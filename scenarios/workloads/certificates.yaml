description: >-
  A kubelet's request for a client certificate is approved and signed by itself. Others wait for a verdict, one that
  breaks its signer's rules fails, and each is cleaned up in its time.
steps:
  - apply: ../manifests/signing-requests.yaml
  - settle
  - expect:
      kind: csr
      name: node-client
      that: items[0].status.conditions[0].reason == 'AutoApproved' && has(items[0].status.certificate)
  - expect: {kind: csr, that: "items.filter(it, has(it.status.conditions)).size() == 1"}
  - patch: {kind: csr, name: cashier, subresource: approval, merge: &approve {status: {conditions: [{type: Approved, status: "True"}]}}}
  - patch: {kind: csr, name: cashier-as-node, subresource: approval, merge: *approve}
  - settle
  - expect: {kind: csr, name: cashier, that: "has(items[0].status.certificate)"}
  - expect: {kind: csr, name: cashier-as-node, match: {status: {conditions: [{type: Failed, reason: SignerValidationFailure}]}}}
  - advance: 190m
  - expect: {kind: csr, count: 1, match: {metadata: {name: node-serving}}}
