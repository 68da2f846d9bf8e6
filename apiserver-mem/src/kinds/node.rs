//! The rules of a Node.

use super::check::Check;
use super::pod::{placement, resources};
use super::{PLAIN, Rules, forms, old_spec};
use crate::{Json, Object, names};

pub(super) const RULES: Rules = Rules {
    validate,
    validate_status: |status, _, _| {
        amounts(status);
        status.get("addresses").unique_values();
    },
    selectable: &["spec.unschedulable"],
    // A kubelet registers its node with its capacity and conditions in one request.
    status_writes: super::StatusWrites::OnCreate,
    ..PLAIN
};

fn validate(root: &Check, _: &Object, old: Option<&Object>) {
    let spec = root.get("spec");
    // Kubernetes reports taints under the metadata, although they are in the spec.
    let taints = root.holding("metadata.taints", root.at("spec.taints"));
    for taint in taints.each() {
        taint.get("key").follows(names::qualified);
        taint.get("value").follows(names::label_value);
        taint.get("effect").required_one_of(placement::TAINT_EFFECTS);
    }
    taints.repeats(|taint| Some((&taint["key"], &taint["effect"])), |taint| taint.duplicate());
    amounts(&root.get("status"));
    let ranges = spec.get("podCIDRs");
    ranges.all_follow(forms::cidr);
    forms::one_per_family(&ranges, Json::str, "CIDR");
    spec.get("externalID")
        .forbidden_if(old.is_some() && old_spec(old)["externalID"] != spec["externalID"], "may not be updated");
    // Pods have addresses from these ranges, and the cloud knows the machine by this ID, so each is set once.
    for (field, name) in [("podCIDRs", "podCIDR"), ("providerID", "providerID")] {
        let is_changed = old_spec(old)[field].is_set() && old_spec(old)[field] != spec[field];
        spec.get(field)
            .forbidden_if(is_changed, format_args!("node updates may not change {name} except from \"\" to valid"));
    }
}

/// The resources that a node has, and those that it offers to pods.
fn amounts(status: &Check) {
    for list in ["capacity", "allocatable"] {
        status.get(list).fields().for_each(|(name, amount)| resources::amount(name, &amount));
    }
}
