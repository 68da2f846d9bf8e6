//! The rules of the kind CustomResourceDefinition.
//!
//! This is all of a definition but its schema, which `structural` judges.

use super::{cost, structural};
use crate::api::has_condition;
use crate::custom::schema::Schema;
use crate::kinds::check::Check;
use crate::kinds::{Generation, PLAIN, Rules, metadata};
use crate::{Json, Object, Set, names};

/// The annotation by which a definition in one of Kubernetes' own groups points at its API review.
const APPROVAL: &str = "api-approved.kubernetes.io";
const MOST_SELECTABLE_FIELDS: usize = 8;

pub(crate) const RULES: Rules = Rules {
    generation: Generation::Content,
    // Objects may be stored in any version that has ever been the storage version, so the status keeps a list.
    prepare: |definition, _| {
        let storage = storage_versions(&definition.body["spec"]).next().cloned();
        if let Some(name) = storage.filter(|name| !definition.body.at("status.storedVersions").items().contains(name)) {
            definition.body["status"].push("storedVersions", name);
        }
    },
    validate,
    unconditional_update: false,
    ..PLAIN
};

/// The `webhook` of a definition whose versions are converted by one.
pub(crate) fn converter(definition: &Object) -> Option<&Json> {
    let conversion = &definition.body["spec"]["conversion"];
    (conversion["strategy"].str() == "Webhook").then(|| &conversion["webhook"])
}

/// Judges what the rules of a valid definition may cost, and the functions that they use.
pub(crate) fn check_rules(root: &Check, old: Option<&Object>) {
    let old = old.map_or(Json::null(), |old| old.body.at("spec.versions"));
    each_distinct(&root.get("spec"), "schema", "validation", |schema, _| {
        if old.items().iter().all(|old| old["schema"] != *schema.value()) {
            cost::check(&schema.get("openAPIV3Schema"));
        }
    });
}

/// The names of the versions that are marked for storage. A valid definition has one.
fn storage_versions(spec: &Json) -> impl Iterator<Item = &Json> {
    spec["versions"].items().iter().filter(|version| version["storage"].is_true()).map(|version| &version["name"])
}

fn validate(root: &Check, new: &Object, old: Option<&Object>) {
    let spec = root.get("spec");
    // Names are unique, so this keeps two definitions from claiming one URL.
    let wanted = format!("{}.{}", spec.at("names.plural").str(), spec["group"].str());
    metadata::named_as(root, new, &wanted, "must be spec.names.plural+\".\"+spec.group");
    group(root, new);
    if spec.get("scope").required() {
        spec.get("scope").one_of(&["Cluster", "Namespaced"]);
    }
    kind_names(&spec.get("names"));
    versions(&spec, old.map_or(Json::null(), |old| old.body.at("spec.versions")));
    conversion(&spec.get("conversion"));
    if spec["preserveUnknownFields"].is_true() {
        let why =
            "cannot set to true, set x-kubernetes-preserve-unknown-fields to true in spec.versions[*].schema instead";
        spec.get("preserveUnknownFields").invalid(why);
    }
    stored_versions(&root.get("status.storedVersions"), &spec);
    // Once the kind is served there may be objects of it, stored under this scope and with this kind.
    if let Some(old) = old.filter(|old| has_condition(&old.body["status"], "Established")) {
        ["scope", "names.kind"].into_iter().for_each(|field| spec.get(field).immutable(old.body["spec"].at(field)));
    }
}

fn group(root: &Check, new: &Object) {
    let group = root.get("spec.group");
    group.required_name(names::dns_subdomain);
    if !group.is_zero() && !group.str().contains('.') {
        group.invalid("should be a domain with at least one dot");
    }
    let is_protected = [".k8s.io", ".kubernetes.io"].iter().any(|end| format!(".{}", group.str()).ends_with(end));
    if is_protected && !new.annotations.contains_key(APPROVAL) {
        let why = format!("protected groups must have approval annotation {APPROVAL:?}");
        root.get("metadata.annotations").key(APPROVAL).missing(&why);
    }
}

/// The names under which the kind is served.
fn kind_names(place: &Check) {
    ["plural", "singular"].into_iter().for_each(|field| place.get(field).required_name(names::dns_1035_label));
    for kind in [place.get("kind"), place.get("listKind")].into_iter().filter(Check::required) {
        if let Some(problem) = names::dns_1035_label(&kind.str().to_ascii_lowercase()) {
            kind.invalid(&format!("may have mixed case, but should otherwise match: {problem}"));
        }
    }
    if !place["kind"].is_zero() && place["kind"] == place["listKind"] {
        place.get("listKind").invalid("kind and listKind may not be the same");
    }
    for list in [place.get("shortNames"), place.get("categories")] {
        list.each().for_each(|name| name.follows(names::dns_1035_label));
    }
}

/// Kubernetes reports a part that all versions have alike once, under the path that it had in `v1beta1`.
fn each_distinct(spec: &Check, field: &str, shared_path: &str, check: impl Fn(&Check, &Json)) {
    let versions = spec.get("versions");
    match versions.items() {
        [first, rest @ ..] if rest.iter().all(|other| other[field] == first[field]) => {
            check(&spec.holding(shared_path, &first[field]), first);
        }
        _ => versions.each().for_each(|version| check(&version.get(field), &version)),
    }
}

/// `old` is the stored list of versions, or null on a create.
fn versions(spec: &Check, old: &Json) {
    let versions = spec.get("versions");
    let mut seen = Set::default();
    let names = Json::from_iter(versions.items().iter().map(|version| &version["name"]));
    if !names.items().iter().all(|name| seen.insert(name)) {
        versions.invalid_value(&names, "must contain unique version names");
    }
    if storage_versions(spec).count() != 1 {
        versions.invalid_value(&names, "must have exactly one version marked as storage version");
    }
    for version in versions.each() {
        version.get("name").follows(names::dns_1035_label);
        if version.at("schema.openAPIV3Schema").is_null() {
            version.get("schema.openAPIV3Schema").missing("");
        }
        if version["deprecationWarning"].is_set() && !version["deprecated"].is_true() {
            version.get("deprecationWarning").invalid("can only be set for deprecated versions");
        }
    }
    each_distinct(spec, "schema", "validation", |schema, _| {
        // A schema that is stored has been judged, and to judge it again would compile all of its rules.
        let is_stored = old.items().iter().any(|old| old["schema"] == *schema.value());
        schema.get("openAPIV3Schema").present().filter(|_| !is_stored).iter().for_each(structural::check);
    });
    each_distinct(spec, "subresources", "subresources", |subresources, _| {
        subresources.get("scale").present().iter().for_each(scale);
    });
    each_distinct(spec, "additionalPrinterColumns", "additionalPrinterColumns", |columns, _| {
        columns.each().for_each(|place| column(&place));
    });
    each_distinct(spec, "selectableFields", "selectableFields", selectable_fields);
}

/// The paths of the scale subresource.
fn scale(place: &Check) {
    let paths = [
        ("specReplicasPath", &[".spec."][..], "under .spec"),
        ("statusReplicasPath", &[".status."], "under .status"),
        ("labelSelectorPath", &[".spec.", ".status."], "under either .spec or .status"),
    ];
    for (field, starts, within) in paths {
        let path = place.get(field);
        if (path.is_set() && path.required()) && !starts.iter().any(|start| path.str().starts_with(start)) {
            path.invalid(&format!("should be a json path {within}"));
        // A write to the scale makes every map on the path, so a long path would nest an object without limit.
        } else if path.str().matches('.').count() > 64 {
            path.invalid("has too many steps");
        }
    }
}

fn column(place: &Check) {
    place.get("name").required();
    place.get("type").required();
    let allowed = [
        ("type", "boolean,date,integer,number,string"),
        ("format", "byte,date,date-time,double,float,int32,int64,password"),
    ];
    for (field, values) in allowed {
        if !place[field].is_zero() && !values.split(',').any(|value| value == place[field].str()) {
            place.get(field).invalid(&format!("must be one of {values}"));
        }
    }
    // Kubernetes reports this field under its name in Go.
    let path = place.holding("JSONPath", &place["jsonPath"]);
    if path.required() && !path.str().starts_with('.') {
        path.invalid("must be a simple json path starting with .");
    }
}

/// A field selector compares text, so each path must lead to a scalar that the schema declares.
fn selectable_fields(place: &Check, version: &Json) {
    place.unique("jsonPath");
    if place.items().len() > MOST_SELECTABLE_FIELDS {
        let detail = format!("must have at most {MOST_SELECTABLE_FIELDS} items");
        place.report("FieldValueTooMany", format_args!("Too many: {}", place.items().len()), &detail);
    }
    for field in place.each() {
        let path = field.get("jsonPath");
        let root = Schema(version.at("schema.openAPIV3Schema"));
        let found = path.str().strip_prefix('.').and_then(|path| path.split('.').try_fold(root, Schema::field));
        match found.map(Schema::json_type) {
            _ if path.str().starts_with(".metadata.") => path.invalid("must not point to fields in metadata"),
            None => path.invalid("is an invalid path: does not refer to a valid field"),
            Some("string" | "boolean" | "integer") => {}
            Some(_) => path.invalid("must point to a field of type string, boolean or integer"),
        }
    }
}

fn conversion(place: &Check) {
    if place.get("strategy").required() {
        place.get("strategy").one_of(&["None", "Webhook"]);
    }
    // Kubernetes reports the webhook's fields under their names in `v1beta1`.
    let client = place.holding("webhookClientConfig", place.at("webhook.clientConfig"));
    match (place["strategy"].str() == "Webhook", client.is_set()) {
        (true, false) => client.missing("required when strategy is set to Webhook"),
        (false, true) => client.forbidden("should not be set when strategy is not set to Webhook"),
        _ => {}
    }
    if place["strategy"].str() == "Webhook" {
        place.holding("conversionReviewVersions", place.at("webhook.conversionReviewVersions")).required();
    }
}

/// A version that objects may still be stored in cannot be dropped, or they could not be read.
fn stored_versions(place: &Check, spec: &Json) {
    if place.is_zero() {
        return place.invalid("must have at least one stored version");
    }
    for storage in storage_versions(spec).filter(|name| !place.items().contains(name)) {
        place.invalid(&format!("must have the storage version {}", storage.str()));
    }
    let is_defined = |name: &Json| spec["versions"].items().iter().any(|version| version["name"] == *name);
    for stored in place.each().filter(|stored| !is_defined(stored)) {
        stored.invalid(format_args!(
            "missing from spec.versions; {0} was previously a storage version, and must remain in spec.versions until \
             a storage migration ensures no data remains persisted in {0} and removes {0} from status.storedVersions",
            stored.str()
        ));
    }
}
