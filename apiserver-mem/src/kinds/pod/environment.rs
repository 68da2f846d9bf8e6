//! Environment variables, and the fields of its own pod that a container can be told.

use crate::kinds::check::Check;
use crate::kinds::metadata;
use crate::{Json, names};

const ONLY_ONE: &str = "may not have more than one field specified at a time";

/// The fields of its pod that a variable can hold. A whole map of labels fits only in a file.
const VARIABLE_FIELDS: &[&str] = &[
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
    "spec.nodeName",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.hostIPs",
    "status.podIP",
    "status.podIPs",
];
pub(super) const FILE_FIELDS: &[&str] =
    &["metadata.annotations", "metadata.labels", "metadata.name", "metadata.namespace", "metadata.uid"];
/// Fields that a pod has for this purpose, but that neither a variable nor a file takes.
const OTHER_FIELDS: &[&str] = &["spec.restartPolicy", "spec.schedulerName", "status.phase"];
const RESOURCES: &[&str] = &[
    "limits.cpu",
    "limits.ephemeral-storage",
    "limits.memory",
    "requests.cpu",
    "requests.ephemeral-storage",
    "requests.memory",
];

fn variable_name(name: &str) -> Option<&'static str> {
    (!name.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'='))
        .then_some("a valid environment variable name must consist only of printable ASCII characters other than '='")
}

/// An entry of `env`, which has a value or one source for it.
pub(super) fn variable(variable: &Check) {
    variable.get("name").required_name(variable_name);
    let Some(from) = variable.get("valueFrom").present() else { return };
    for (name, source) in from.fields() {
        match name {
            "fieldRef" => field_reference(&source, VARIABLE_FIELDS),
            "resourceFieldRef" => resource_reference(&source),
            _ => {
                source.get("name").or_empty().follows(names::dns_subdomain);
                source.get("key").required_name(names::config_key);
            }
        }
    }
    let why = match from.map().len() {
        0 => "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`",
        _ if variable["value"].is_set() => "may not be specified when `value` is not empty",
        1 => return,
        _ => ONLY_ONE,
    };
    from.invalid_value(&"".into(), why);
}

/// A container's `envFrom`.
pub(super) fn sources(sources: &Check) {
    for source in sources.each() {
        source.get("prefix").follows(variable_name);
        let references = ["configMapRef", "secretRef"].map(|field| source.get(field).present());
        for reference in references.iter().flatten() {
            reference.get("name").required_name(|name| metadata::as_prefix(name, names::dns_subdomain));
        }
        match references {
            [None, None] => sources.invalid_value(&"".into(), "must specify one of: `configMapRef` or `secretRef`"),
            [Some(_), Some(_)] => sources.invalid_value(&"".into(), ONLY_ONE),
            _ => {}
        }
    }
}

/// A field that is `allowed`, or one label or annotation by its key, as in `metadata.labels['app']`.
pub(super) fn field_reference(reference: &Check, allowed: &[&str]) {
    let path = reference.get("fieldPath");
    // The name that `spec.nodeName` had before v1.
    let text = if path.str() == "spec.host" { "spec.nodeName" } else { path.str() };
    let is_known = [VARIABLE_FIELDS, FILE_FIELDS, OTHER_FIELDS].iter().any(|known| known.contains(&text));
    match (reference["apiVersion"].str(), text.strip_suffix("']").and_then(|rest| rest.split_once("['"))) {
        _ if !path.required() => {}
        ("v1", Some(("metadata.labels", key))) => reference.showing(&Json::from(key)).follows(names::qualified),
        ("v1", Some(("metadata.annotations", key))) => {
            reference.showing(&Json::from(key)).follows(|key| names::qualified(&key.to_ascii_lowercase()));
        }
        ("v1", Some(_)) => {
            path.invalid(format_args!("error converting fieldPath: field label does not support subscript: {text}"));
        }
        ("v1", None) if is_known => path.showing(&text.into()).one_of(allowed),
        ("v1", None) => path.invalid(format_args!("error converting fieldPath: field label not supported: {text}")),
        (version, _) => path.invalid(format_args!("error converting fieldPath: unsupported pod version: {version}")),
    }
}

/// A request or a limit, and the unit that it is told in.
pub(super) fn resource_reference(reference: &Check) {
    const SIZES: &str = "1, 1k, 1M, 1G, 1T, 1P, 1E, 1Ki, 1Mi, 1Gi, 1Ti, 1Pi, 1Ei";
    let resource = reference.get("resource");
    let divisor = reference["divisor"].str();
    let name = resource.str().strip_prefix("limits.").or(resource.str().strip_prefix("requests.")).unwrap_or_default();
    if !name.starts_with("hugepages-") {
        resource.required_one_of(RESOURCES);
    }
    let place = reference.holding("divisor", &resource);
    match name {
        // Zero is how Go writes a divisor that was left out.
        _ if divisor == "0" => {}
        "cpu" => {
            let why = "only divisor's values 1m and 1 are supported with the cpu resource";
            place.invalid_if(!matches!(divisor, "1m" | "1"), why);
        }
        "memory" | "ephemeral-storage" => {
            let why = format_args!("only divisor's values {SIZES} are supported with the {name} resource");
            place.invalid_if(!SIZES.split(", ").any(|size| size == divisor), why);
        }
        _ => {}
    }
}
