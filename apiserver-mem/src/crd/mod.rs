//! CustomResourceDefinitions, and the kinds that they add.

mod definition;
pub(crate) mod formats;
mod json_path;
mod rules;
mod schema;
mod structural;
mod validate;

use std::collections::BTreeSet;

pub(crate) use definition::{RULES as DEFINITION_RULES, defaulter, warnings};
use parking_lot::Mutex;
pub(crate) use schema::Schema;

use crate::kinds::{Generation, PLAIN, Rules, columns};
use crate::registry::Definition;
use crate::schema::{Segment, Shape};
use crate::server::ScalePaths;
use crate::{Cause, Json, Kind, Object, Resource, Str, Time, format_str, json};

pub(crate) const DEFINITION: Kind = Kind { name: "CustomResourceDefinition", group: "apiextensions.k8s.io" };
/// Holds a deleted definition until its objects are gone.
pub(crate) const CLEANUP_FINALIZER: &str = "customresourcecleanup.apiextensions.k8s.io";

const VERBS: [&str; 8] = ["delete", "deletecollection", "get", "list", "patch", "create", "update", "watch"];
const RULES: Rules = Rules { generation: Generation::Content, unconditional_update: false, ..PLAIN };

/// What a definition says about one version of its kind.
#[derive(PartialEq)]
pub(crate) struct Custom {
    /// The entry in `spec.versions`.
    version: Json,
    schema: Json,
    /// That of the stored version.
    storage_schema: Json,
    has_rules: bool,
    pub(crate) list_kind: Str,
}

/// A [`Kind`] is `Copy`, so its names live for ever. Each is kept once, however many servers define it.
fn intern(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock();
    names.get(name).copied().unwrap_or_else(|| {
        let name = String::leak(name.into());
        names.insert(name);
        name
    })
}

/// What to serve for a valid definition whose names have been accepted.
pub(crate) fn define(definition: &Object) -> Option<Definition> {
    let spec = &definition.body["spec"];
    let names = definition.body.at("status.acceptedNames");
    let kind = Kind { name: intern(names["kind"].str()), group: intern(spec["group"].str()) };
    let storage = spec["versions"].items().iter().find(|version| version["storage"].is_true())?;
    // An object's own type and metadata are treated as those of an embedded one are.
    let schema = |version: &Json| version.at("schema.openAPIV3Schema").clone().with(schema::EMBEDDED, true);
    let list = |field: &str| names[field].items().iter().map(Json::to_str).collect();
    let resource = |version: &Json| Resource {
        kind,
        api_version: format_str!("{}/{}", kind.group, version["name"].str()),
        plural: names["plural"].to_str(),
        singular: names["singular"].to_str(),
        namespaced: spec["scope"].str() == "Namespaced",
        shape: Shape::named("custom"),
        verbs: VERBS.map(Str::new_static).into(),
        short_names: list("shortNames"),
        categories: list("categories"),
        subresources: version["subresources"].map().keys().rev().cloned().collect(),
        rules: &RULES,
        custom: Some(Custom {
            version: version.clone(),
            schema: schema(version),
            storage_schema: schema(storage),
            has_rules: Schema(&schema(version)).has_rules(),
            list_kind: names["listKind"].to_str(),
        }),
        conversion: None,
    };
    let served = spec["versions"].items().iter().filter(|version| version["served"].is_true()).map(resource).collect();
    Some(Definition { name: definition.key.name.clone(), storage: resource(storage), served })
}

/// About the finalizers that a write adds to a custom object, where a built-in kind would refuse them.
pub(crate) fn finalizer_warnings(new: &Object, stored: Option<&Object>) -> Vec<String> {
    let is_usual = |name: &str| name.contains('/') || matches!(name, "foregroundDeletion" | "kubernetes" | "orphan");
    let unusual = |object: &Object| object.finalizers.iter().filter(|name| !is_usual(name)).cloned().collect();
    let (new, old): (BTreeSet<_>, _) = (unusual(new), stored.map(unusual).unwrap_or_default());
    let warning = |name: &Str| {
        let path = if name.contains('.') { " including a path (/)" } else { "" };
        format!(
            "metadata.finalizers: {name:?}: prefer a domain-qualified finalizer name{path} to avoid accidental \
             conflicts with other finalizer writers"
        )
    };
    new.difference(&old).map(warning).collect()
}

/// A body goes without its defaults if they are too large.
fn conform(schema: Schema, body: &Json, unknown: &mut Vec<Vec<Segment>>) -> Json {
    schema.complete(body, unknown).unwrap_or_else(|| schema.prune(body, &mut Vec::new()))
}

impl Custom {
    pub(crate) fn schema(&self) -> Schema<'_> {
        Schema(&self.schema)
    }

    fn is_storage(&self) -> bool {
        self.version["storage"].is_true()
    }

    /// The stored form of a body that a client has sent in this version.
    pub(crate) fn decode(&self, body: &Json, unknown: &mut Vec<Vec<Segment>>) -> Result<Json, String> {
        self.schema().complete(body, unknown).ok_or_else(|| "its defaults make it too large".into())
    }

    /// As [`Custom::decode`], for a body that cannot be refused.
    pub(crate) fn conform(&self, body: &Json, unknown: &mut Vec<Vec<Segment>>) -> Json {
        conform(self.schema(), body, unknown)
    }

    /// What storing a body that is valid in this version keeps of it.
    pub(crate) fn as_stored(&self, body: &Json) -> Json {
        conform(Schema(&self.storage_schema), body, &mut Vec::new())
    }

    /// A stored body in this version. The schema may have gained defaults or lost fields since it was written.
    pub(crate) fn as_read(&self, body: &Json) -> Json {
        let body = self.as_stored(body);
        if self.is_storage() { body } else { self.schema().prune(&body, &mut Vec::new()) }
    }

    /// Adds what is wrong with a whole object to the causes that were found in its metadata.
    pub(crate) fn validate(&self, new: &Json, old: Option<&Json>, mut causes: Vec<Cause>) -> Vec<Cause> {
        causes.extend(validate::causes(new, |root| {
            validate::value(root, self.schema(), old);
            if self.version.at("subresources.scale").is_set() {
                let ScalePaths { wanted, present, .. } = self.scale_paths();
                [wanted, present].into_iter().for_each(|path| validate::replicas(root, path));
            }
        }));
        if self.has_rules {
            causes.extend(validate::causes(new, |root| rules::validate(root, self.schema(), old, &causes)));
        }
        causes
    }

    /// Other writes drop a null that is not allowed, but an apply is refused for one that it leaves in the object.
    pub(crate) fn applied_nulls(&self, merged: &Json, configuration: &Json) -> Vec<Cause> {
        validate::causes(merged, |root| validate::given_nulls(root, self.schema(), Some(configuration)))
    }

    pub(crate) fn scale_paths(&self) -> ScalePaths<'_> {
        let path = |field| self.version.at("subresources.scale")[field].str().trim_start_matches('.');
        let wanted = path("specReplicasPath");
        let present = path("statusReplicasPath");
        ScalePaths { wanted, present, selector: path("labelSelectorPath") }
    }

    pub(crate) fn can_select(&self, field: &str) -> bool {
        self.version["selectableFields"].items().iter().any(|it| it["jsonPath"].str().strip_prefix('.') == Some(field))
    }

    /// What each request to a deprecated version is told.
    pub(crate) fn deprecation(&self, resource: &Resource) -> Option<String> {
        let usual = || format!("{} {} is deprecated", resource.api_version, resource.kind);
        let own = self.version["deprecationWarning"].as_str();
        self.version["deprecated"].is_true().then(|| own.map_or_else(usual, String::from))
    }

    fn columns(&self) -> Vec<Json> {
        match self.version["additionalPrinterColumns"].items() {
            [] => vec![json! { "jsonPath": ".metadata.creationTimestamp", "name": "Age", "type": "date" }],
            columns => columns.to_vec(),
        }
    }

    pub(crate) fn column_definitions(&self) -> Vec<Json> {
        let name = json! { "format": "name", "name": "Name", "type": "string" };
        let definition = |column: Json| {
            let usual = format!("Custom resource definition column (in JSONPath format): {}", column["jsonPath"].str());
            json! {
                "description": column["description"].as_str().unwrap_or(&usual),
                "format": column["format"].str(),
                "name": &column["name"],
                "priority": column["priority"].int(),
                "type": &column["type"],
            }
        };
        [name].into_iter().chain(self.columns()).map(definition).collect()
    }

    pub(crate) fn cells(&self, object: &Json, now: Time) -> Vec<Json> {
        let cell = |column: Json| {
            let found = json_path::first(object, column["jsonPath"].str()).unwrap_or(Json::null());
            match (column["type"].str(), found) {
                ("string", Json::Str(_) | Json::Null) | ("boolean", Json::Bool(_)) => found.clone(),
                ("string", _) => found.to_string().into(),
                ("integer", Json::Float(number)) => Json::Int(*number as i64),
                ("integer" | "number", Json::Int(_) | Json::Float(_)) => found.clone(),
                ("date", Json::Str(text)) => {
                    Time::parse(text).map_or("<invalid>".into(), |it| columns::age(it, now)).into()
                }
                _ => Json::Null,
            }
        };
        [object.at("metadata.name").clone()].into_iter().chain(self.columns().into_iter().map(cell)).collect()
    }
}
