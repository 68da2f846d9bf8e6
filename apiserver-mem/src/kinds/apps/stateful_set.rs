//! The rules of a StatefulSet.

use crate::kinds::check::Check;
use crate::kinds::{Generation, PLAIN, Rules, claim, metadata, old_spec, pod};
use crate::{Json, Object, Selector, Set, json, names};

pub(in crate::kinds) const RULES: Rules = Rules {
    // The name is the start of each pod's host name.
    name: names::dns_label,
    generation: Generation::Content,
    validate,
    validate_status: |status, _, old| {
        super::replica_counts(
            status,
            old,
            ["readyReplicas", "currentReplicas", "updatedReplicas", "availableReplicas"],
        );
    },
    ..PLAIN
};

fn validate(root: &Check, _: &Object, old: Option<&Object>) {
    let spec = root.get("spec");
    let policy = spec.get("podManagementPolicy");
    policy.invalid_if(!matches!(policy.str(), "OrderedReady" | "Parallel"), "must be 'OrderedReady' or 'Parallel'");
    let strategy = spec.get("updateStrategy");
    match (strategy["type"].str(), strategy.get("rollingUpdate").present()) {
        ("RollingUpdate", _) => strategy.non_negative(&["rollingUpdate.partition"]),
        ("OnDelete", None) => {}
        ("OnDelete", Some(rolling)) => rolling.invalid("only allowed for updateStrategy 'RollingUpdate'"),
        _ => strategy.invalid("must be 'RollingUpdate' or 'OnDelete'"),
    }
    for when in ["whenDeleted", "whenScaled"] {
        spec.get("persistentVolumeClaimRetentionPolicy").get(when).one_of(&["Retain", "Delete"]);
    }
    spec.non_negative(&["replicas", "minReadySeconds", "ordinals.start"]);
    // These cannot change, so to judge them again could only lock a set that is already stored.
    if old.is_none() {
        spec.get("volumeClaimTemplates").each().for_each(|template| claim::validate_spec(&template.get("spec")));
        if !spec["serviceName"].is_zero() {
            spec.get("serviceName").follows(names::dns_label);
        }
    }
    selector_and_template(&spec);
    // The identity of the pods and of their storage rests on these.
    let fixed = ["podManagementPolicy", "selector", "serviceName", "volumeClaimTemplates"];
    spec.forbidden_if(
        old.is_some() && fixed.iter().any(|field| spec[field] != old_spec(old)[field]),
        "updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', 'updateStrategy', \
         'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden",
    );
}

fn selector_and_template(spec: &Check) {
    let selector = spec.get("selector");
    super::own_selector(&selector, "statefulset");
    if metadata::is_label_selector(&selector) {
        super::matching_labels(&spec.get("template"), &Selector::from_json(&selector));
        pod::validate_template(&spec.holding("template", &with_claims(spec)));
    } else {
        selector.invalid("");
    }
    super::restarts_always(&spec.get("template"), "StatefulSet");
}

/// The controller adds a volume for each claim template, and containers may mount those.
fn with_claims(spec: &Json) -> Json {
    let mut template = spec["template"].clone();
    // It overwrites these two, so they are not judged.
    ["hostname", "subdomain"].into_iter().for_each(|field| template["spec"].set(field, Json::Null));
    let names: Set<_> =
        spec["volumeClaimTemplates"].items().iter().rev().map(|claim| claim.at("metadata.name")).collect();
    let claimed =
        names.iter().map(|name| json! { "name": *name, "persistentVolumeClaim": json! { "claimName": *name } });
    // A claim template takes the place of a volume of the same name.
    let others = spec.at("template.spec.volumes").items().iter().filter(|volume| !names.contains(&volume["name"]));
    template["spec"].set("volumes", Json::unless_zero(Json::from_iter(claimed.chain(others.cloned()))));
    template
}
