//! What a client is told about an object that was stored all the same.

use crate::Object;

/// The warnings for an object that was just created.
pub fn warnings(object: &Object) -> Vec<String> {
    let inert = match (object.kind.group, object.kind.name) {
        ("admissionregistration.k8s.io", _) => "towtank stores webhooks and admission policies but does not run them",
        ("apiregistration.k8s.io", _) => "towtank stores APIServices but does not forward requests to them",
        _ => return Vec::new(),
    };
    vec![inert.into()]
}

/// The warnings for an object that was just changed from `old`.
pub fn update_warnings(object: &Object, old: &Object) -> Vec<String> {
    if object.body == old.body { Vec::new() } else { warnings(object) }
}
