//! Token Secrets, the root certificate's ConfigMap, and aggregated ClusterRoles.

use towtank::Options;

use crate::support::{WEB, file, passes, run_with, trace};

#[test]
fn a_token_secret_is_filled_in_and_goes_with_its_account() {
    passes(&[
        "apply: {apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}",
        "apply: {apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, \
         metadata: {name: token, annotations: {kubernetes.io/service-account.name: robot}}}",
        "settle",
        "expect: {kind: Secret, match: {data: {namespace: ZGVmYXVsdA==}}, that: 'size(items[0].data) == 3'}",
        "delete: {kind: sa, name: robot}",
        "settle",
        "expect: {kind: Secret, count: 0}",
    ]);
}

#[test]
fn every_namespace_keeps_the_root_certificate() {
    let intact = |namespace| {
        format!(
            "expect: {{kind: cm, namespace: {namespace}, name: kube-root-ca.crt, that: 'size(items[0].data) == 1'}}"
        )
    };
    passes(&[
        &intact("default"),
        "apply: {apiVersion: v1, kind: Namespace, metadata: {name: shop}}",
        "delete: {kind: cm, name: kube-root-ca.crt}",
        "settle",
        "patch: {kind: cm, namespace: shop, name: kube-root-ca.crt, merge: {data: {other: x}}}",
        "settle",
        &intact("default"),
        &intact("shop"),
    ]);
}

#[test]
fn an_aggregated_role_follows_its_parts() {
    let role = |name: &str, rest: &str| {
        format!(
            "apply: {{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: {name}{rest}}}"
        )
    };
    let part = |name| {
        role(name, &format!(", labels: {{to: all}}}}, rules: [{{apiGroups: [''], resources: [{name}], verbs: [get]}}]"))
    };
    let has = |list| {
        format!("expect: {{kind: ClusterRole, name: all, that: 'items[0].rules.map(r, r.resources[0]) == {list}'}}")
    };
    passes(&[
        &role("all", "}, aggregationRule: {clusterRoleSelectors: [{matchLabels: {to: all}}]}"),
        &part("secrets"),
        &part("pods"),
        "settle",
        &has(r#"["pods", "secrets"]"#),
        "delete: {kind: ClusterRole, name: pods}",
        "settle",
        &has(r#"["secrets"]"#),
    ]);
}

#[test]
fn a_controller_whose_kind_is_not_in_use_lists_nothing() {
    let entries = trace(&run_with(&file("", &[WEB, "settle"]), &Options::default().keep_trace()));
    let is_listed = |kind: &str| entries.iter().any(|it| it["type"] == "list" && it["kind"] == kind);
    assert!(is_listed("Pod"));
    for kind in ["ClusterRole", "EndpointSlice", "Endpoints", "HorizontalPodAutoscaler", "ResourceQuota", "Secret"] {
        assert!(!is_listed(kind), "{kind}");
    }
}
