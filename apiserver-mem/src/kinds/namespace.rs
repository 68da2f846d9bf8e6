use super::{PLAIN, Rules, old_spec};
use crate::{Json, Kind, Object, names};

pub(super) const RULES: Rules = Rules {
    name: names::dns_label,
    prepare: |namespace, old| {
        let name = namespace.key.name.clone();
        namespace.labels.insert("kubernetes.io/metadata.name", name);
        let own = Json::from("kubernetes");
        if old.is_some() {
            // Only the `finalize` subresource changes these finalizers.
            namespace.body.set("spec", old_spec(old));
        } else if !namespace.body.at("spec.finalizers").items().contains(&own) {
            namespace.body.at_mut("spec.finalizers").items_mut().push(own);
        }
    },
    selectable: &["status.phase"],
    returns_deleted: true,
    ..PLAIN
};

/// Whether this is a namespace that waits to be emptied.
pub(crate) fn holds_content(object: &Object) -> bool {
    object.kind == Kind::NAMESPACE && !object.body.at("spec.finalizers").is_zero()
}
