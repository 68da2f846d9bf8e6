//! Validation of what every kind has, and of label selectors.

use super::check::{Check, Shared, findings};
use crate::{Json, Kind, Map, Meta, Propagation, Resource, Set, names};

const MOST_ANNOTATION_BYTES: usize = 256 << 10;

/// On an update only what has changed is judged, as the rest passed when it was stored.
pub(crate) fn validate(root: &Check, resource: &Resource, name_rule: names::Rule, meta: &Meta, old: Option<&Meta>) {
    // The metadata is typed, so these places give only the paths.
    let metadata = root.holding("metadata", Json::null());
    let prefix_rule = || if old.is_none() || judges_names_again(resource) { name_rule } else { names::path_segment };
    // The prefix of a name is judged too, so that the fault is reported where the client made it.
    if !meta.generate_name.is_empty()
        && old.is_none_or(|old| old.generate_name != meta.generate_name)
        && let Some(problem) = as_prefix(&meta.generate_name, prefix_rule())
    {
        metadata.holding("generateName", &(&meta.generate_name).into()).invalid(problem);
    }
    match old {
        None => identity(&metadata, name_rule, meta),
        Some(old) => changes(&metadata, meta, old),
    }
    if !meta.labels.is_empty() && old.is_none_or(|old| old.labels != meta.labels) {
        labels(&metadata.holding("labels", Json::null()), &meta.labels);
    }
    if !meta.annotations.is_empty() && old.is_none_or(|old| old.annotations != meta.annotations) {
        annotations(&metadata.get("annotations"), &meta.annotations);
    }
    if !meta.owner_references.is_empty() && old.is_none_or(|old| !meta.has_owners_of(old)) {
        owners(&metadata.holding("ownerReferences", Json::null()), meta);
    }
    if !meta.finalizers.is_empty() && old.is_none_or(|old| old.finalizers != meta.finalizers) {
        finalizers(&metadata.holding("finalizers", &Json::from_iter(&meta.finalizers)), resource, meta);
    }
}

/// Whether Kubernetes holds the metadata of an update to all the rules of a create. There is no system to it.
fn judges_names_again(resource: &Resource) -> bool {
    const NOT: &str = "CSIDriver CronJob DaemonSet Deployment Event HorizontalPodAutoscaler \
        Lease PodTemplate PriorityClass ReplicaSet ResourceQuota ResourceSlice Service ServiceCIDR StatefulSet";
    resource.is_built_in() && !NOT.split(' ').any(|name| name == resource.kind.name)
}

fn identity(metadata: &Check, name_rule: names::Rule, meta: &Meta) {
    if meta.key.name.is_empty() {
        metadata.get("name").missing("name or generateName is required");
    } else if name_rule(&meta.key.name).is_some() {
        metadata.holding("name", &(&meta.key.name).into()).follows(name_rule);
    }
    metadata.holding("generation", &meta.generation.into()).at_least(0);
}

/// Judges the start of a name, which unlike a whole one may end in a dash.
pub(super) fn as_prefix(prefix: &str, rule: names::Rule) -> Option<&'static str> {
    match prefix.strip_suffix('-') {
        Some(stem) if rule(stem).is_none() => None,
        Some(stem) if !stem.is_empty() => rule(&format!("{}a", &stem[..stem.floor_char_boundary(stem.len() - 1)])),
        _ => rule(prefix),
    }
}

/// What an update may not do to the metadata.
fn changes(metadata: &Check, meta: &Meta, old: &Meta) {
    let immutable = |field, value: Json| metadata.holding(field, &value).invalid("field is immutable");
    if meta.uid != old.uid {
        immutable("uid", (&meta.uid).into());
    }
    if meta.deletion_timestamp != old.deletion_timestamp {
        immutable("deletionTimestamp", meta.deletion_timestamp.into());
    }
    if meta.deletion_grace_period_seconds != old.deletion_grace_period_seconds {
        immutable("deletionGracePeriodSeconds", meta.deletion_grace_period_seconds.into());
    }
    if !old.is_deleting() {
        return;
    }
    // Otherwise a deletion could be put off for ever.
    let held: Set<_> = old.finalizers.iter().collect();
    let added: Vec<_> = meta.finalizers.iter().filter(|name| !held.contains(name)).collect();
    if !added.is_empty() {
        let why =
            format!("no new finalizers can be added if the object is being deleted, found new finalizers {added:?}");
        metadata.get("finalizers").forbidden(&why);
    }
}

/// Labels that are not in the JSON under validation, or not at the place that their faults are reported at.
pub(super) fn labels(place: &Check, labels: &Map) {
    if !labels.has_passed(Shared::Labels as u8) {
        label_map(&place.showing(&labels.into()));
    }
}

pub(super) fn label_map(place: &Check) {
    place.once(Shared::Labels, |place| {
        for (key, value) in place.map().iter() {
            if let Some(problem) = names::qualified(key) {
                place.invalid_value(&key.into(), problem);
            }
            if let Some(problem) = names::label_value(value.str()) {
                place.invalid_value(value, problem);
            }
        }
    });
}

pub(super) fn annotations(place: &Check, annotations: &Map) {
    place.showing(&annotations.into()).once(Shared::Annotations, |place| {
        // Unlike a label's, the key of an annotation may have capitals in its domain.
        for key in place.map().keys() {
            if let Some(problem) = names::qualified(key).and_then(|_| names::qualified(&key.to_ascii_lowercase())) {
                place.invalid_value(&key.into(), problem);
            }
        }
        let bytes: usize = place.map().iter().map(|(key, value)| key.len() + value.str().len()).sum();
        if bytes > MOST_ANNOTATION_BYTES {
            place.too_long(MOST_ANNOTATION_BYTES);
        }
    });
}

/// For a kind whose name follows from its spec. Kubernetes asks the same of a prefix.
pub(crate) fn named_as(root: &Check, meta: &Meta, wanted: &str, why: &str) {
    for (path, name) in [("metadata.name", &meta.key.name), ("metadata.generateName", &meta.generate_name)] {
        root.holding(path, &name.into()).invalid_if(!name.is_empty() && *name != wanted, why);
    }
}

/// The metadata in the template of a claim, which gives labels and annotations and nothing else.
pub(super) fn of_template(metadata: &Check) {
    for (name, field) in metadata.fields() {
        match name {
            "annotations" => annotations(&field, field.map()),
            "labels" => label_map(&field),
            _ => field.forbidden("cannot be set"),
        }
    }
}

/// The garbage collector must be able to look each owner up, and at most one may manage the object.
fn owners(place: &Check, meta: &Meta) {
    for owner in meta.owner_references.iter() {
        let fields = [("kind", &owner.kind), ("name", &owner.name), ("uid", &owner.uid)];
        for (field, _) in fields.iter().filter(|(_, value)| value.is_empty()) {
            place.get(field).invalid_value(&"".into(), "must not be empty");
        }
        if owner.api_version.is_empty() || owner.api_version.ends_with('/') {
            place.get("apiVersion").invalid_value(&(&owner.api_version).into(), "version must not be empty");
        }
        if owner.kind == "Event" && owner.api_version == "v1" {
            place.invalid_value(&owner.into(), "/v1, Kind=Event is disallowed from being an owner");
        }
    }
    let mut controllers = meta.owner_references.iter().filter(|owner| owner.is_controller());
    if let (Some(first), Some(second)) = (controllers.next(), controllers.next()) {
        let why = format!(
            "Only one reference can have Controller set to true. Found \"true\" in references for {}/{} and {}/{}",
            first.kind, first.name, second.kind, second.name
        );
        place.invalid_value(&meta.owner_references.iter().collect(), &why);
    }
}

fn finalizers(place: &Check, resource: &Resource, meta: &Meta) {
    place.each_unindexed().for_each(|finalizer| finalizer.follows(names::qualified));
    // Kubernetes asks for a domain only in the kinds that go through its core validation.
    let is_lenient =
        matches!(resource.kind, Kind::EVENT | Kind::LEASE | Kind::POD_DISRUPTION_BUDGET | Kind::RUNTIME_CLASS)
            || matches!(
                resource.kind.group,
                "admissionregistration.k8s.io" | "apiextensions.k8s.io" | "apiregistration.k8s.io"
            );
    if resource.is_built_in() && !is_lenient {
        place.each().for_each(|finalizer| finalizer_domain(&finalizer));
    }
    // They ask for opposite things to be done with the dependents.
    let has_both = [Propagation::Orphan, Propagation::Foreground].iter().all(|it| meta.has_finalizer(it.finalizer()));
    place.invalid_if(has_both, "finalizer orphan and foregroundDeletion cannot be both set");
}

/// A name without a domain is reserved for Kubernetes' own finalizers.
pub(super) fn finalizer_domain(name: &Check) {
    let standard = [Propagation::Orphan.finalizer(), Propagation::Foreground.finalizer(), "kubernetes"];
    let is_bare = !name.str().contains('/') && !standard.contains(&name.str());
    name.invalid_if(is_bare, "name is neither a standard finalizer name nor is it fully qualified");
}

/// A `LabelSelector`. It may be absent or empty; whether it should be is for its user to say.
pub(super) fn label_selector(selector: &Check) {
    selector.once(Shared::LabelSelector, selector_terms);
}

fn selector_terms(selector: &Check) {
    label_map(&selector.get("matchLabels"));
    for expression in selector.get("matchExpressions").each() {
        expression.get("key").follows(names::qualified);
        selector_operator(&expression);
        expression.get("values").all_follow(names::label_value);
    }
}

/// The operator of a requirement on labels, and whether it has the values that go with that.
pub(super) fn selector_operator(requirement: &Check) {
    requirement.get("operator").invalid_if(!is_known_requirement(requirement), "not a valid selector operator");
}

/// Reports values that do not go with the operator, and says whether that is one of the four.
pub(crate) fn is_known_requirement(requirement: &Check) -> bool {
    let values = requirement.get("values");
    match requirement["operator"].str() {
        "In" | "NotIn" => values.missing_if(values.is_zero(), "must be specified when `operator` is 'In' or 'NotIn'"),
        "Exists" | "DoesNotExist" => {
            values
                .forbidden_if(!values.is_zero(), "may not be specified when `operator` is 'Exists' or 'DoesNotExist'");
        }
        _ => return false,
    }
    true
}

/// Whether [`label_selector`] finds nothing wrong.
pub(super) fn is_label_selector(selector: &Json) -> bool {
    findings(selector, label_selector).is_empty()
}
