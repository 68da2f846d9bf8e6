//! CustomResourceDefinitions, and the kinds that they add.
//!
//! A definition is itself an object, whose rules are in `definition` and, for its schema, `structural`. The objects of
//! the kind that it adds are judged by that schema in `validate`, and by its CEL in `rules`. Pruning and defaulting are
//! in the model, since reading an object needs them too.

pub mod columns;
mod cost;
mod definition;
mod json_path;
mod rules;
mod structural;
mod validate;

use std::collections::BTreeSet;

pub(crate) use definition::{RULES as DEFINITION_RULES, check_rules, converter};

use crate::custom::{CustomVersion, ScalePaths};
use crate::kinds::{Generation, PLAIN, Rules};
use crate::schema::Shape;
use crate::strategy::Strategy;
use crate::{Cause, Definition, Json, Kind, Object, Offered, Resource, Str, format_str};

pub(crate) const DEFINITION: Kind = Kind::CUSTOM_RESOURCE_DEFINITION;
/// Holds a deleted definition until its objects are gone.
pub(crate) const CLEANUP_FINALIZER: &str = "customresourcecleanup.apiextensions.k8s.io";

/// In the order in which Kubernetes' discovery lists them for a custom kind.
const VERBS: [&str; 8] = ["delete", "deletecollection", "get", "list", "patch", "create", "update", "watch"];
/// The rules that all custom kinds share, beside the schema of each.
pub(crate) const CUSTOM_RULES: Rules = Rules { generation: Generation::Content, unconditional_update: false, ..PLAIN };

/// What to serve for a valid definition whose names have been accepted. `converter` is its webhook, if that is called.
pub fn define(definition: &Object, converter: Option<Json>) -> Option<Definition> {
    define_as(&definition.body["spec"], definition.body.at("status.acceptedNames"), converter, None)
}

/// What to serve for a kind of an add-on, which is described as by the spec of a definition.
pub fn define_for_add_on(spec: &Json, strategy: Option<&'static Strategy>) -> Option<Definition> {
    define_as(spec, &spec["names"], None, strategy)
}

fn define_as(
    spec: &Json,
    names: &Json,
    converter: Option<Json>,
    strategy: Option<&'static Strategy>,
) -> Option<Definition> {
    let actions = || strategy.iter().flat_map(|it| it.actions).map(|it| Str::new_static(it.name()));
    let kind = Kind::new(spec["group"].str(), names["kind"].str());
    let storage = spec["versions"].items().iter().find(|version| version["storage"].is_true())?;
    let list = |field: &str| names[field].items().iter().map(Json::to_str).collect();
    let form_of = |version: &Json| (converter.is_none() || version == storage).then_some(storage);
    let resource = |version: &Json| Resource {
        kind,
        api_version: format_str!("{}/{}", kind.group, version["name"].str()),
        plural: names["plural"].to_str(),
        singular: names["singular"].to_str(),
        namespaced: spec["scope"].str() == "Namespaced",
        shape: Shape::named("custom"),
        // Keys are sorted, and discovery lists `status` before `scale`.
        offered: Offered::new(
            VERBS.map(Str::new_static).into(),
            version["subresources"].map().keys().rev().cloned().chain(actions()).collect(),
        ),
        short_names: list("shortNames"),
        categories: list("categories"),
        index: None,
        custom: Some(CustomVersion::new(version, form_of(version), names["listKind"].to_str())),
        conversion: None,
    };
    let served = spec["versions"].items().iter().filter(|version| version["served"].is_true()).map(resource).collect();
    let name = format_str!("{}.{}", names["plural"].str(), kind.group);
    Some(Definition { name, storage: resource(storage), served, converter, strategy })
}

/// About the finalizers that a write adds to a custom object, where a built-in kind would refuse them.
pub(crate) fn finalizer_warnings(new: &Object, stored: Option<&Object>) -> Vec<String> {
    let is_usual = |name: &str| name.contains('/') || matches!(name, "foregroundDeletion" | "kubernetes" | "orphan");
    let unusual = |object: &Object| object.finalizers.iter().filter(|name| !is_usual(name)).cloned().collect();
    let new: BTreeSet<_> = unusual(new);
    let old = stored.map(unusual).unwrap_or_default();
    let warning = |name: &Str| {
        let path = if name.contains('.') { " including a path (/)" } else { "" };
        format!(
            "metadata.finalizers: {name:?}: prefer a domain-qualified finalizer name{path} to avoid accidental \
             conflicts with other finalizer writers"
        )
    };
    new.difference(&old).map(warning).collect()
}

/// Adds what is wrong with a whole object to the causes that were found in its metadata.
pub(crate) fn validate(custom: &CustomVersion, new: &Json, old: Option<&Json>, mut causes: Vec<Cause>) -> Vec<Cause> {
    causes.extend(validate::causes(new, |root| {
        validate::value(root, custom.schema(), old);
        if custom.version.at("subresources.scale").is_set() {
            let ScalePaths { wanted, present, .. } = custom.scale_paths();
            [wanted, present].into_iter().for_each(|path| validate::replicas(root, path));
        }
    }));
    // The rules come last, because what the schema has found decides whether they run at all.
    if custom.has_rules {
        causes.extend(validate::causes(new, |root| rules::validate(root, custom.schema(), old, &causes)));
    }
    causes
}

/// Other writes drop a null that is not allowed, but an apply is refused for one that it leaves in the object.
pub(crate) fn applied_nulls(custom: &CustomVersion, merged: &Json, configuration: &Json) -> Vec<Cause> {
    validate::causes(merged, |root| validate::given_nulls(root, custom.schema(), Some(configuration)))
}

/// What each request to a deprecated version is told.
pub(crate) fn deprecation(custom: &CustomVersion, resource: &Resource) -> Option<String> {
    let usual = || format!("{} {} is deprecated", resource.api_version, resource.kind);
    let own = custom.version["deprecationWarning"].as_str();
    custom.version["deprecated"].is_true().then(|| own.map_or_else(usual, String::from))
}
