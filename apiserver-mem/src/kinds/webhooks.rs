//! Webhook configurations.

use super::check::Check;
use super::{Rules, forms, metadata, policies};
use crate::names;

/// The rules of a mutating or a validating configuration.
pub(super) const CONFIGURATION: Rules = Rules {
    validate: |root, _, _| {
        root.get("webhooks").unique("name");
        root.get("webhooks").each().for_each(|each| webhook(&each));
    },
    ..policies::RULES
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
    webhook.get("rules").each().for_each(|rule| policies::resource_rule(&rule));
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

/// Judges the URLs and the match conditions of a valid configuration.
pub(crate) fn check_details(root: &Check) {
    for webhook in root.get("webhooks").each() {
        webhook.get("clientConfig.url").present().iter().for_each(url_parts);
        policies::match_conditions(&webhook.get("matchConditions"), &["authorizer", "object", "oldObject", "request"]);
    }
}

fn url_parts(url: &Check) {
    let forbid = |part: Option<&str>, what: &str| {
        if let Some(part) = part.filter(|part| !part.is_empty()) {
            url.invalid_value(&part.into(), format_args!("{what} not permitted in the URL"));
        }
    };
    let (rest, fragment) = url.str().trim_start_matches("https://").split_once('#').unzip();
    let rest = rest.unwrap_or(url.str().trim_start_matches("https://"));
    let authority = rest.split(['/', '?']).next().unwrap_or_default();
    if authority.is_empty() {
        url.invalid_value(&"".into(), "host must be specified; desired format: https://host[/path]");
    }
    forbid(authority.rsplit_once('@').map(|(user, _)| user), "user information is");
    forbid(fragment, "fragments are");
    forbid(rest.split_once('?').map(|(_, query)| query), "query parameters are");
}
