//! Policies, Pod Security and webhooks in scenarios. The parity suite has what each of them decides.

use towtank::Options;

use crate::support::{WEB, assert_says, file, pod, run, run_with, stored};

const POLICY: &str = "apply: [{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: \
    {name: owned}, spec: {matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], \
    resources: [pods]}]}, validations: [{expression: 'has(object.metadata.annotations)', message: no owner}]}}, \
    {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: owned}, spec: \
    {policyName: owned, validationActions: [Deny]}}]";
const RESTRICTED: &str = "patch: {kind: Namespace, name: default, merge: {metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}}}";

#[test]
fn what_would_be_refused_is_warned_of_unless_admission_is_enforced() {
    for (rule, why) in [(POLICY, "no owner"), (RESTRICTED, "violates PodSecurity")] {
        let warned = run(&[rule, WEB]);
        assert!(warned.passed() && stored(&warned, "Pod").len() == 3, "{warned}");
        assert_says(&warned, &["warning: with admission enforced, Pod web-* would be refused", why]);

        let enforced = run_with(&file("cluster: {admission: enforce}", &[rule, WEB]), &Options::default());
        assert!(enforced.passed() && stored(&enforced, "Pod").is_empty(), "{enforced}");
        assert_says(&stored(&enforced, "ReplicaSet")[0]["status"], &["ReplicaFailure", why]);
    }
}

#[test]
fn a_step_can_expect_the_refusal() {
    let step = format!("{{{}, refused: 403}}", pod("name: root", ""));
    let report = run_with(&file("cluster: {admission: enforce}", &[RESTRICTED, &step]), &Options::default());
    assert!(report.passed(), "{report}");
}

#[test]
fn a_run_dials_no_webhook_and_says_so() {
    let webhook = "apply: {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: \
        {name: guard}, webhooks: [{name: guard.example.com, clientConfig: {url: 'https://127.0.0.1:1'}, sideEffects: None, \
        admissionReviewVersions: [v1], rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}]}";
    let report = run_with(&file("cluster: {admission: enforce}", &[webhook, WEB]), &Options::default());
    assert!(report.passed() && stored(&report, "Pod").len() == 3, "{report}");
    assert_says(&report, &["warning: the webhook guard.example.com was not called"]);
}
