//! Webhook configurations and admission policies, which are stored and never run.

use super::check::Check;
use super::{Generation, PLAIN, Rules, forms, metadata};
use crate::names;

/// The rules of an admission policy or of its binding, whose content is not judged.
pub(super) const POLICY: Rules = Rules { generation: Generation::Content, unconditional_update: false, ..PLAIN };

/// The rules of a mutating or a validating configuration.
pub(super) const CONFIGURATION: Rules = Rules {
    validate: |root, _, _| {
        root.get("webhooks").unique("name");
        root.get("webhooks").each().for_each(|each| webhook(&each));
    },
    ..POLICY
};

fn webhook(webhook: &Check) {
    forms::domain(&webhook.get("name"), 3);
    // The webhook must speak some version of AdmissionReview that the server does.
    let versions = webhook.get("admissionReviewVersions");
    versions.invalid_if(
        versions.required_because("must specify one of v1, v1beta1")
            && !versions.items().iter().any(|version| matches!(version.str(), "v1" | "v1beta1")),
        "must include at least one of v1, v1beta1",
    );
    versions.all_follow(names::dns_1035_label);
    versions.repeats(Some, |version| version.invalid("duplicate version"));
    for rule in webhook.get("rules").each() {
        rule.required_fields(&["operations", "apiGroups", "apiVersions", "resources"]);
        rule.get("operations").each().for_each(|it| it.one_of(&["*", "CONNECT", "CREATE", "DELETE", "UPDATE"]));
        for list in ["apiVersions", "resources"] {
            rule.get(list).each().for_each(|item| _ = item.required());
        }
        rule.get("scope").one_of(&["*", "Cluster", "Namespaced"]);
    }
    webhook.get("failurePolicy").one_of(&["Fail", "Ignore"]);
    webhook.get("matchPolicy").one_of(&["Equivalent", "Exact"]);
    webhook.get("reinvocationPolicy").one_of(&["IfNeeded", "Never"]);
    // A dry run calls webhooks too, so each must promise to have no effect then.
    let effects = webhook.get("sideEffects");
    let timeout = webhook.get("timeoutSeconds");
    effects.missing_if(effects.is_null(), "must specify one of None, NoneOnDryRun");
    effects.one_of(&["None", "NoneOnDryRun"]);
    timeout.invalid_if(timeout.is_outside(1..=30), "the timeout value must be between 1 and 30 seconds");
    metadata::label_selector(&webhook.get("namespaceSelector"));
    metadata::label_selector(&webhook.get("objectSelector"));
    let client = webhook.get("clientConfig");
    match (client["url"].as_str(), client.get("service").present()) {
        (Some(url), None) => {
            client.holding("url", &url.split_once("://").map_or("", |(scheme, _)| scheme).into()).invalid_if(
                !url.starts_with("https://"),
                "'https' is the only allowed URL scheme; desired format: https://host[/path]",
            )
        }
        (None, Some(service)) => {
            // Kubernetes blames each of these for the other.
            service.holding("name", &service["namespace"]).required();
            service.holding("namespace", &service["name"]).required();
            let path = service.get("path");
            let port = service.get("port");
            path.invalid_if(!path.is_zero() && !path.str().starts_with('/'), "must start with a '/'");
            port.invalid_if(port.is_outside(1..=65535), "port is not valid: must be between 1 and 65535, inclusive");
        }
        _ => client.missing("exactly one of url or service is required"),
    }
}
