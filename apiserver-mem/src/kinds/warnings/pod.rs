//! What is allowed in a pod's spec but is probably a mistake.

use crate::api::CONTAINER_LISTS;
use crate::kinds::check::Check;

/// Each deprecated label, with what to say about it.
const OLD_NODE_LABELS: [(&str, &str); 5] = [
    ("beta.kubernetes.io/arch", "deprecated since v1.14; use \"kubernetes.io/arch\" instead"),
    ("beta.kubernetes.io/instance-type", "deprecated since v1.17; use \"node.kubernetes.io/instance-type\" instead"),
    ("beta.kubernetes.io/os", "deprecated since v1.14; use \"kubernetes.io/os\" instead"),
    (
        "failure-domain.beta.kubernetes.io/region",
        "deprecated since v1.17; use \"topology.kubernetes.io/region\" instead",
    ),
    ("failure-domain.beta.kubernetes.io/zone", "deprecated since v1.17; use \"topology.kubernetes.io/zone\" instead"),
];

/// The spec of a pod or of a template.
pub(super) fn pod_spec(spec: &Check) {
    let selector = spec.get("nodeSelector");
    for (label, advice) in OLD_NODE_LABELS {
        selector.key(label).warn_if(selector[label].is_set(), advice);
    }
    spec.get("topologySpreadConstraints").each().for_each(|constraint| selects_nothing(&constraint));
    for rules in ["affinity.podAffinity", "affinity.podAntiAffinity"].map(|path| spec.get(path)) {
        rules.get("requiredDuringSchedulingIgnoredDuringExecution").each().for_each(|term| selects_nothing(&term));
        for preferred in rules.get("preferredDuringSchedulingIgnoredDuringExecution").each() {
            selects_nothing(&preferred.get("podAffinityTerm"));
        }
    }
    // These lists merge by a key, so a patch or an apply cannot tell repeated items apart.
    for (list, field) in [("hostAliases", "ip"), ("imagePullSecrets", "name")] {
        spec.get(list).repeats(
            |item| Some(&item[field]),
            |item| item.get(field).warn_if(true, format_args!("duplicate {field} {:?}", item[field].str())),
        );
    }
    for secret in spec.get("imagePullSecrets").each() {
        secret.get("name").warn_if(secret["name"].is_null(), "invalid empty name \"\"");
    }
    // Kubernetes warns of the init containers first.
    for list in CONTAINER_LISTS.iter().rev() {
        for container in spec.get(list).each() {
            whole_bytes(&container.get("resources"), &["memory", "ephemeral-storage"]);
            container.get("env").repeats(
                |variable| Some(&variable["name"]),
                |it| {
                    it.warn_if(
                        true,
                        format_args!(
                            "hides previous definition of {}, which may be dropped when using apply",
                            it["name"]
                        ),
                    )
                },
            );
        }
    }
    let grace = spec.get("terminationGracePeriodSeconds");
    grace.warn_if(grace.is_below(0), "must be >= 0; negative values are invalid and will be treated as 1");
}

/// An empty selector matches every pod and an absent one none, which is easily mistaken.
fn selects_nothing(term: &Check) {
    term.get("labelSelector")
        .warn_if(term["labelSelector"].is_null(), "a null labelSelector results in matching no pod");
}

/// `100m` of memory is a tenth of a byte, where a hundred megabytes were meant.
pub(super) fn whole_bytes(resources: &Check, names: &[&str]) {
    for name in names {
        for list in ["limits", "requests"].map(|list| resources.get(list)) {
            let amount = list.key(name);
            amount.warn_if(
                amount.millis() % 1000 != 0,
                format_args!("fractional byte value {} is invalid, must be an integer", *amount),
            );
        }
    }
}
