//! Finding the Kubernetes objects in what a user gives to apply, and checking them before anything runs.

use std::path::Path;

use towtank_apiserver::schema::Shape;
use towtank_apiserver::{Json, Registry, Resource};

use crate::error::Error;
use crate::input::{Node, Reader, Value, files_under, kustomization_at};

pub(super) const DEFINITION: &str = "CustomResourceDefinition";
/// What admission consults for other objects, in the order in which it is applied.
const PREREQUISITES: [&str; 9] = [
    "Namespace",
    DEFINITION,
    "PriorityClass",
    "RuntimeClass",
    "StorageClass",
    "IngressClass",
    "ServiceAccount",
    "LimitRange",
    "ResourceQuota",
];

/// The documents of a file, of a kustomization, or of every file under a folder.
pub(super) fn documents_at(path: &Path, reader: &mut Reader) -> Result<Vec<Node>, Error> {
    if let Some(kustomization) = kustomization_at(path) {
        return reader.build(&kustomization);
    }
    let files = if path.is_dir() { files_under(path)? } else { vec![path.into()] };
    files
        .iter()
        .map(|file| reader.read(file))
        .collect::<Result<Vec<_>, _>>()
        .map(|each| each.into_iter().flatten().collect())
}

/// The checked objects of a file or folder, for a cluster that has these custom kinds.
pub(crate) fn manifests_at(path: &Path, mut custom_kinds: Vec<String>) -> Result<Vec<Node>, Error> {
    let mut objects = objects_in(documents_at(path, &mut Reader::new())?)?;
    if objects.is_empty() {
        return Err(Error::new(format!("there is no object to apply in {}", path.display())));
    }
    put_prerequisites_first(&mut objects);
    let definitions = objects.iter().filter(|it| it.nearest("kind").text() == DEFINITION);
    custom_kinds.extend(definitions.map(|it| it.nearest("spec").nearest("names").nearest("kind").text().into()));
    objects.iter().try_for_each(|object| check(object, &custom_kinds, false))?;
    Ok(objects)
}

/// The objects that the body of an `apply` step stands for.
pub(super) fn to_apply(body: &Node, reader: &mut Reader) -> Result<Vec<Node>, Error> {
    let mut documents = Vec::new();
    for item in if let Value::List(items) = &body.value { items } else { std::slice::from_ref(body) } {
        match item.text() {
            "" => documents.push(item.clone()),
            path => documents
                .extend(documents_at(&item.path().with_file_name("").join(path), reader).map_err(|it| it.at(item))?),
        }
    }
    Some(objects_in(documents)?)
        .filter(|objects| !objects.is_empty())
        .ok_or_else(|| body.error("there is no object to apply"))
}

/// Takes the objects out of any `List`s.
pub(super) fn objects_in(documents: Vec<Node>) -> Result<Vec<Node>, Error> {
    let mut objects = Vec::new();
    for document in documents {
        let is_list = document.nearest("kind").text().ends_with("List") && document.get("items").is_some();
        match &document.value {
            Value::Map(_) if is_list => objects.extend(objects_in(items_of(&document))?),
            Value::Map(_) => objects.push(document),
            _ => return Err(document.error("expected a Kubernetes object, with apiVersion, kind and metadata")),
        }
    }
    Ok(objects)
}

/// The server says only once what the items of a list are, as with `ConfigMapList`.
fn items_of(list: &Node) -> Vec<Node> {
    let mut items = list.nearest("items").items().to_vec();
    if let Some(kind) = list.text_at("kind").strip_suffix("List").filter(|kind| !kind.is_empty()) {
        for item in items.iter_mut().filter(|it| matches!(it.value, Value::Map(_))) {
            item.or_insert("apiVersion", list.text_at("apiVersion"));
            item.or_insert("kind", kind);
        }
    }
    items
}

/// Plain manifests come in the order of their file names, which says nothing about what needs what.
pub(super) fn put_prerequisites_first(objects: &mut [Node]) {
    let rank = |object: &Node| PREREQUISITES.iter().position(|kind| *kind == object.nearest("kind").text());
    objects.sort_by_key(|object| rank(object).unwrap_or(PREREQUISITES.len()));
}

/// Checks the head of an object; and its fields, if its kind is built in and it is not meant to be refused.
pub(super) fn check(object: &Node, custom_kinds: &[String], is_refused: bool) -> Result<(), Error> {
    let required = |key: &str| match object.get(key).filter(|value| !value.text().is_empty()) {
        Some(value) => Ok(value),
        None => Err(object
            .error(format!("the object has no `{key}`"))
            .help("a Kubernetes object has apiVersion, kind and metadata")),
    };
    let api_version = required("apiVersion")?;
    let kind = required("kind")?;
    let registry = Registry::default();
    let is_custom = || custom_kinds.iter().any(|custom| custom == kind.text());
    let Some(resource) = registry.exactly(api_version.text(), kind.text()) else {
        return match registry.all().find(|resource| resource.kind.name == kind.text()) {
            _ if is_custom() => Ok(()),
            Some(resource) => Err(api_version
                .error(format!("{} is not served in `{}`", resource.kind, api_version.text()))
                .help(format!("use `{}`", resource.api_version))),
            None => Err(Error::unknown_kind(kind.text(), custom_kinds).at(kind)),
        };
    };
    if is_refused {
        return Ok(());
    }
    check_partial(object, resource)?;
    let metadata = object.nearest("metadata");
    if ["name", "generateName"].iter().all(|key| metadata.get(key).is_none_or(|name| name.text().is_empty())) {
        return Err(metadata.error("the object has no `metadata.name`"));
    }
    Ok(())
}

/// Checks that every field that is given exists and holds the right type.
pub(super) fn check_partial(object: &Node, resource: &Resource) -> Result<(), Error> {
    check_field_names(object, &resource.shape)?;
    let conformed = resource.shape.stored_form(&object.to_json(), Json::null());
    conformed.map(drop).map_err(|misfit| object.along(&misfit.path).error(misfit.to_string()))
}

pub(super) fn check_field_names(node: &Node, shape: &Shape) -> Result<(), Error> {
    node.items().iter().try_for_each(|item| check_field_names(item, shape.item_shape()))?;
    node.entries().iter().try_for_each(|(key, value)| match shape {
        // A key that begins with `$` is a directive of a strategic patch.
        Shape::Struct(id) if shape.field(key.text()).is_none() && !key.text().starts_with('$') => {
            Err(Error::unknown("field", key.text(), id.get().fields.keys()).at(key))
        }
        _ => check_field_names(value, shape.field_shape(key.text())),
    })
}
