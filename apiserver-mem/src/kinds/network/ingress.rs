//! Ingresses and their classes.

use crate::kinds::check::Check;
use crate::kinds::{Generation, PLAIN, Rules, forms};
use crate::{Object, names};

/// How an Ingress named its class before there was `ingressClassName`.
pub(crate) const CLASS_ANNOTATION: &str = "kubernetes.io/ingress.class";

pub(in crate::kinds) const RULES: Rules = Rules {
    generation: Generation::Content,
    validate,
    validate_status: |status, _, _| super::load_balancer(status),
    ..PLAIN
};

pub(in crate::kinds) const CLASS: Rules = Rules { generation: Generation::Content, validate: class, ..PLAIN };

fn validate(root: &Check, ingress: &Object, old: Option<&Object>) {
    let spec = root.get("spec");
    let is_empty = spec["defaultBackend"].is_null() && spec["rules"].is_null();
    spec.showing(&spec["rules"]).invalid_if(is_empty, "either `defaultBackend` or `rules` must be specified");
    spec.get("defaultBackend").present().inspect(backend);
    for rule in spec.get("rules").each() {
        super::not_an_address(&rule.get("host"));
        rule.get("host").follows(forms::host_pattern);
        if rule["http"].is_set() && rule.get("http.paths").required() {
            rule.get("http.paths").each().for_each(|each| http_path(&each));
        }
    }
    for tls in spec.get("tls").each() {
        tls.get("hosts").all_follow(forms::host_pattern);
        tls.get("secretName").follows(names::dns_subdomain);
    }
    let class = spec.get("ingressClassName");
    class.follows(names::dns_subdomain);
    // Controllers that read different ones would both serve it. Kubernetes checks this only on a create.
    if let Some(noted) = ingress.annotations.get(CLASS_ANNOTATION).filter(|_| old.is_none() && class.is_set()) {
        let place = root.holding("annotations.kubernetes.io/ingress.class", noted);
        place.invalid_if(*noted != *class, "must match `ingressClassName` when both are specified");
    }
}

/// One path of a rule, and where it leads.
fn http_path(route: &Check) {
    let path = route.get("path").or_empty();
    let kind = route.get("pathType");
    if kind.is_null() {
        return kind.missing("pathType must be specified");
    }
    kind.one_of(&["Exact", "ImplementationSpecific", "Prefix"]);
    let is_standard = matches!(kind.str(), "Exact" | "Prefix");
    let must_be_absolute = is_standard || (kind.str() == "ImplementationSpecific" && !path.is_zero());
    path.invalid_if(must_be_absolute && !path.str().starts_with('/'), "must be an absolute path");
    // Proxies normalise these in different ways, so what such a path matches would depend on the proxy.
    if is_standard {
        for part in ["//", "/./", "/../", "%2f", "%2F"] {
            path.invalid_if(path.str().contains(part), format_args!("must not contain '{part}'"));
        }
        for end in ["/..", "/."] {
            path.invalid_if(path.str().ends_with(end), format_args!("cannot end with '{end}'"));
        }
    }
    backend(&route.get("backend"));
}

/// A backend is a Service's port or some other resource, and never both.
fn backend(backend: &Check) {
    let blame = |why| backend.invalid_value(&"".into(), why);
    match (backend.get("resource").present(), backend.get("service").present()) {
        (Some(_), Some(_)) => blame("cannot set both resource and service backends"),
        (None, None) => blame("resource or service backend is required"),
        (Some(resource), None) => forms::typed_reference(&resource),
        (None, Some(service)) => {
            service.get("name").required_name(names::dns_1035_label);
            match service["port"].map().len() {
                0 => backend.missing("port name or number is required"),
                1 => service.get("port").fields().for_each(|(_, port)| forms::port(&port)),
                _ => blame("cannot set both port name & port number"),
            }
        }
    }
}

/// An IngressClass.
fn class(root: &Check, _: &Object, old: Option<&Object>) {
    let controller = root.get("spec.controller");
    controller.at_most_bytes(250);
    forms::domain_prefixed_path(&controller);
    old.inspect(|old| controller.or_empty().immutable(&old.body["spec"]["controller"]));
    let Some(parameters) = root.get("spec.parameters").present() else { return };
    forms::typed_reference(&parameters);
    let namespace = parameters.get("namespace");
    match parameters["scope"].str() {
        "Cluster" => namespace.absent("`parameters.scope` is set to 'Cluster'"),
        "Namespace" => {
            namespace.missing_if(namespace.is_null(), "`parameters.scope` is set to 'Namespace'");
            namespace.follows(names::dns_label);
        }
        _ => parameters.get("scope").unsupported(&["Cluster", "Namespace"]),
    }
}
