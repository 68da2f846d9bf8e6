//! OpenAPI v3, made from the same tables that the server works by. It has no descriptions of built-in fields.
//!
//! kubectl reads it for `explain`, for the merge keys of a client-side apply, and to learn that the server validates
//! fields.

use super::JSON;
use crate::schema::{Field, METADATA, Shape, Type};
use crate::{Json, Map, Resource, Table, json};

pub(super) const GROUP_VERSION_KIND: &str = "x-kubernetes-group-version-kind";
/// The last is for built-in kinds only.
const PATCH_TYPES: [&str; 4] = [
    "application/apply-patch+yaml",
    "application/json-patch+json",
    "application/merge-patch+json",
    "application/strategic-merge-patch+json",
];

pub(super) fn info() -> Json {
    json! { "title": "Kubernetes", "version": "1.34" }
}

/// Such as `api/v1` or `apis/apps/v1`.
fn root(resource: &Resource) -> String {
    format!("{}/{}", if resource.kind.group.is_empty() { "api" } else { "apis" }, resource.api_version)
}

/// Takes one resource of each group and version.
pub(super) fn index<'a>(resources: impl Iterator<Item = &'a Resource>) -> Json {
    let entry = |root: String| (root.clone(), json! { "serverRelativeURL": format!("/openapi/v3/{root}") });
    json! { "paths": Map::from_iter(resources.map(root).map(entry)) }
}

/// The document of one group and version, with every type that its kinds refer to.
pub(super) fn document(resources: &[&Resource]) -> Json {
    let mut schemas = Schemas::default();
    let mut paths = Vec::new();
    for resource in resources {
        let kind = json! { "group": resource.kind.group, "kind": resource.kind.name, "version": resource.version() };
        let name = schemas.add_resource(resource);
        schemas.0[&name].set(GROUP_VERSION_KIND, [&kind]);
        paths.extend(operations(resource, &kind, &name));
    }
    json! {
        "components": json! { "schemas": Map::from_iter(schemas.0) },
        "info": info(),
        "openapi": "3.0.0",
        "paths": Map::from_iter(paths),
    }
}

fn reference(name: &str) -> Json {
    json! { "$ref": format!("#/components/schemas/{name}") }
}

/// The paths of one object and of the collection, with what can be done at each.
fn operations(resource: &Resource, kind: &Json, schema: &str) -> [(String, Json); 2] {
    let content = |types: &[&str], schema: Json| {
        json! { "content": Map::from_iter(types.iter().map(|media_type| (*media_type, json! { "schema": &schema }))) }
    };
    let parameter = |name| json! { "in": "query", "name": name, "schema": json! { "type": "string" } };
    let object = content(&[JSON], reference(schema));
    let anything = json! { "type": "object" };
    let patch = content(&PATCH_TYPES[..if resource.is_built_in() { 4 } else { 3 }], anything.clone());
    let other = content(&[JSON], anything);
    let operation = |verb: &str, action: &str, body: Option<&Json>, reply: &Json| {
        resource.has_verb(verb).then(|| {
            // kubectl leaves validation to the server only if it finds `fieldValidation` among these.
            let operation = json! {
                "parameters": body.map(|_| ["dryRun", "fieldManager", "fieldValidation"].map(parameter)),
                "requestBody": body,
                "responses": json! { "200": reply.clone().with("description", "OK") },
                "x-kubernetes-action": action,
            };
            operation.with(GROUP_VERSION_KIND, kind)
        })
    };
    let scope = if resource.namespaced { "/namespaces/{namespace}" } else { "" };
    let collection = format!("/{}{scope}/{}", root(resource), resource.plural);
    let on_collection = json! {
        "delete": operation("deletecollection", "deletecollection", None, &other),
        "get": operation("list", "list", None, &other),
        "post": operation("create", "post", Some(&object), &object),
    };
    let on_object = json! {
        "delete": operation("delete", "delete", None, &other),
        "get": operation("get", "get", None, &object),
        "patch": operation("patch", "patch", Some(&patch), &object),
        "put": operation("update", "put", Some(&object), &object),
    };
    [(format!("{collection}/{{name}}"), on_object), (collection, on_collection)]
}

/// The name that Kubernetes gives the schema of a type such as `core.v1.Pod`.
fn full_name(name: &str) -> String {
    let package = match name.split('.').next() {
        Some("meta") => "apimachinery.pkg.apis",
        Some("apiextensions") => "apiextensions-apiserver.pkg.apis",
        Some("apiregistration") => "kube-aggregator.pkg.apis",
        _ => "api",
    };
    format!("io.k8s.{package}.{name}")
}

/// The `components.schemas` of a document, by name.
#[derive(Default)]
struct Schemas(Table<String, Json>);

impl Schemas {
    /// Returns the name of the resource's schema.
    fn add_resource(&mut self, resource: &Resource) -> String {
        if let (None, Shape::Struct(id)) = (&resource.custom, &resource.shape) {
            return self.add_type(id.get());
        }
        let mut schema = resource.custom.as_ref().map(|custom| custom.schema().0.clone()).unwrap_or_default();
        // The root is marked so only for the sake of pruning. The definition does not say it.
        schema.set("x-kubernetes-embedded-resource", Json::Null);
        schema["properties"].set("metadata", json! { "allOf": [self.shape(&METADATA)] });
        ["apiVersion", "kind"]
            .into_iter()
            .for_each(|it| schema["properties"].set_default(it, json! { "type": "string" }));
        let group: Vec<_> = resource.kind.group.rsplit('.').collect();
        let name = format!("{}.{}.{}", group.join("."), resource.version(), resource.kind);
        self.0.insert(name.clone(), schema);
        name
    }

    /// Adds a type with those that it refers to, and returns the name of its schema.
    fn add_type(&mut self, of: &Type) -> String {
        let name = full_name(of.name);
        if !self.0.contains_key(&name) {
            // The place is taken first, since a type may contain itself.
            self.0.insert(name.clone(), Json::Null);
            let required = of.fields.iter().filter(|(_, field)| field.is_required).map(|(name, _)| *name);
            self.0[&name] = json! {
                "properties": Map::from_iter(of.fields.iter().map(|(name, field)| (*name, self.field(field)))),
                "required": Some(Json::from_iter(required)).filter(|required| !required.is_zero()),
                "type": "object",
                "x-kubernetes-map-type": of.is_atomic.then_some("atomic"),
            };
        }
        name
    }

    fn field(&mut self, field: &Field) -> Json {
        let schema = self.shape(&field.shape);
        // OpenAPI 3.0 ignores whatever stands beside a `$ref`, so the field's own keywords need a level between.
        let schema = if schema["$ref"].is_set() {
            json! { "allOf": [schema] }
        } else {
            schema
        };
        let strategies = [field.merge_key.map(|_| "merge"), field.retain_keys.then_some("retainKeys")];
        let strategy = strategies.into_iter().flatten().collect::<Vec<_>>().join(",");
        let keys = field.list_keys.filter(|keys| !keys.is_empty());
        let list_type = field.list_keys.map_or("atomic", |_| if keys.is_some() { "map" } else { "set" });
        schema
            .with("default", &field.default)
            .with("x-kubernetes-list-map-keys", keys.map(|keys| Json::from_iter(keys.split(','))))
            .with("x-kubernetes-list-type", matches!(field.shape, Shape::List(_)).then_some(list_type))
            .with("x-kubernetes-map-type", field.is_atomic.map(|it| if it { "atomic" } else { "granular" }))
            .with("x-kubernetes-patch-merge-key", field.merge_key.filter(|key| !key.is_empty()))
            .with("x-kubernetes-patch-strategy", Some(strategy).filter(|strategy| !strategy.is_empty()))
    }

    fn shape(&mut self, shape: &Shape) -> Json {
        let typed = json! { "type": shape.json_type() };
        let either = |other: &str| json! { "oneOf": [json! { "type": "string" }, json! { "type": other }] };
        let mut named = |name: &str, schema| {
            let name = format!("io.k8s.apimachinery.pkg.{name}");
            self.0.insert(name.clone(), schema);
            reference(&name)
        };
        match shape {
            Shape::Any | Shape::SchemaOr(_) => json! { "type": "object" },
            Shape::Bool | Shape::String => typed,
            Shape::Int32 => typed.with("format", "int32"),
            Shape::Int64 => typed.with("format", "int64"),
            Shape::Float => typed.with("format", "double"),
            Shape::Bytes => typed.with("format", "byte"),
            Shape::Time => named("apis.meta.v1.Time", typed.with("format", "date-time")),
            Shape::MicroTime => named("apis.meta.v1.MicroTime", typed.with("format", "date-time")),
            Shape::Quantity => named("api.resource.Quantity", either("number")),
            Shape::IntOrString => named("util.intstr.IntOrString", either("integer").with("format", "int-or-string")),
            Shape::List(items) => typed.with("items", self.shape(items)),
            Shape::Map(values) => typed.with("additionalProperties", self.shape(values)),
            Shape::Struct(id) => reference(&self.add_type(id.get())),
        }
    }
}
