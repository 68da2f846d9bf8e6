use super::pod_spec::TAINT_EFFECTS;
use super::{PLAIN, Rules, old_spec};
use crate::names;

pub(super) const RULES: Rules = Rules {
    validate: |root, _, old| {
        let spec = root.get("spec");
        for taint in spec.get("taints").each() {
            taint.get("key").follows(names::qualified);
            taint.get("value").follows(names::label_value);
            if taint.get("effect").required() {
                taint.get("effect").one_of(TAINT_EFFECTS);
            }
        }
        for field in ["podCIDR", "providerID"] {
            if old_spec(old)[field].is_set() && old_spec(old)[field] != spec[field] {
                spec.get(field).forbidden(&format!("node updates may not change {field} except from \"\" to valid"));
            }
        }
    },
    selectable: &["spec.unschedulable"],
    status_on_create: true,
    ..PLAIN
};
