//! The requests that kubectl would send for a step.

use towtank_apiserver::{
    Action, Body, DeleteOptions, FieldValidation, Json, Key, Kind, Map, Object, Patch, Propagation, Reason, Request,
    Resource, Result, Server, Status, Str, Subresource, json, last_applied_patch, with_last_applied,
};
use towtank_controllers::{LOAD, Load};

use super::owner_lookup::with_owner_uids;
use crate::invariants::Selected;
use crate::plan::Selection;

pub(crate) fn no_such_kind(kind: &str) -> Status {
    Status::new(Reason::NotFound, format!("the server has no kind {kind:?}"))
}

/// As kubectl sends it, with a field that the kind lacks being an error.
pub(crate) fn request(resource: &Resource, key: Key, action: Action) -> Request {
    let mut request = Request::new(resource.stored_kind(), key, action);
    request.options.api_version = resource.api_version.clone();
    request.options.field_validation = FieldValidation::Strict;
    request
}

/// For one object of a selection.
fn named(server: &Server, selection: &Selection, name: Str, action: Action) -> Result<Request> {
    let resource = server.registry().spelled(&selection.kind).ok_or_else(|| no_such_kind(&selection.kind))?;
    let namespace = if resource.namespaced { selection.namespace.clone() } else { Str::default() };
    Ok(request(resource, Key::new(namespace, name), action))
}

/// An object that is named is asked for even if it is not there, so that the step is refused with 404.
fn names(server: &Server, selection: &Selection) -> Vec<Str> {
    match &selection.name {
        Some(name) => vec![name.clone()],
        None => Selected::by(selection, server).items.iter().map(|object| object.key.name.clone()).collect(),
    }
}

pub(crate) fn apply(server: &Server, manifest: &Json) -> Result<Request> {
    /// Of all the annotations of an object, less some for the others.
    const ROOM_FOR_COPY: usize = 255 << 10;
    // Helm and server-side apply keep no copy, and such objects are installed with those.
    let may_be_large = [Kind::CUSTOM_RESOURCE_DEFINITION, Kind::CONFIG_MAP, Kind::SECRET];
    if may_be_large.iter().any(|kind| manifest["kind"].str() == kind.name) && manifest.to_string().len() > ROOM_FOR_COPY
    {
        return install(server, manifest);
    }
    apply_by(server, manifest, |manifest, resource, live| match live {
        Some(live) => Action::Patch(last_applied_patch(manifest, live, resource)),
        None => Action::Create(Body::Json(with_last_applied(manifest))),
    })
}

/// Keeps no copy in an annotation, for which the definitions of many operators are too long.
pub(super) fn install(server: &Server, manifest: &Json) -> Result<Request> {
    apply_by(server, manifest, |manifest, _, live| match live {
        Some(_) => Action::Patch(Patch::Merge(manifest.clone())),
        None => Action::Create(Body::Json(manifest.clone())),
    })
}

/// Where the object of a manifest is stored.
pub(crate) fn address<'a>(server: &'a Server, manifest: &Json) -> Result<(&'a Resource, Key)> {
    let kind = manifest["kind"].str();
    let metadata = &manifest["metadata"];
    let resource = server.registry().exactly(manifest["apiVersion"].str(), kind).ok_or_else(|| no_such_kind(kind))?;
    let namespace = Selection::namespace_or_default(metadata["namespace"].as_str());
    Ok((resource, Key::new(if resource.namespaced { namespace.as_str() } else { "" }, metadata["name"].str())))
}

fn apply_by(
    server: &Server,
    manifest: &Json,
    action: impl FnOnce(&Json, &Resource, Option<&Object>) -> Action,
) -> Result<Request> {
    let (resource, key) = address(server, manifest)?;
    let manifest = with_owner_uids(manifest, &key.namespace, server)?;
    let action = action(&manifest, resource, server.peek(resource.stored_kind(), &key).map(AsRef::as_ref));
    Ok(request(resource, key, action))
}

fn patch(server: &Server, object: &Selection, subresource: Subresource, patch: &Patch) -> Result<Request> {
    let mut patch = patch.clone();
    let (Patch::Merge(body) | Patch::Strategic(body) | Patch::Json(body) | Patch::Apply { configuration: body, .. }) =
        &mut patch;
    *body = with_owner_uids(body, &object.namespace, server)?;
    Ok(named(server, object, object.name.clone().unwrap_or_default(), Action::Patch(patch))?.on(subresource))
}

pub(super) fn patch_each(
    server: &Server,
    objects: &Selection,
    part: Subresource,
    with: &Patch,
) -> Vec<Result<Request>> {
    let each = names(server, objects).into_iter().map(|name| Selection { name: Some(name), ..objects.clone() });
    each.map(|object| patch(server, &object, part, with)).collect()
}

pub(super) fn scale(server: &Server, object: &Selection, replicas: i32) -> Result<Request> {
    patch(server, object, Subresource::Scale, &Patch::Merge(json! { "spec": json! { "replicas": replicas } }))
}

pub(crate) fn delete(
    server: &Server,
    objects: &Selection,
    cascade: Option<Propagation>,
    grace_period: Option<u32>,
) -> Vec<Result<Request>> {
    let options = DeleteOptions {
        grace_period_seconds: grace_period.map(i64::from),
        propagation: cascade.or(Some(Propagation::Background)),
        ..DeleteOptions::default()
    };
    let delete = |name| named(server, objects, name, Action::Delete(options.clone().into()));
    names(server, objects).into_iter().map(delete).collect()
}

pub(super) fn eviction(pod: Key, grace_period: Option<u32>) -> Request {
    let body = json! {
        "apiVersion": "policy/v1",
        "deleteOptions": json! { "gracePeriodSeconds": grace_period.map(i64::from) },
        "kind": "Eviction",
        "metadata": json! { "name": &pod.name, "namespace": &pod.namespace },
    };
    Request::new(Kind::POD, pod, Action::Create(Body::Json(body))).on(Subresource::Eviction)
}

pub(super) fn evict(server: &Server, pods: &Selection, grace_period: Option<u32>) -> Vec<Result<Request>> {
    let evict = |name| Ok(eviction(Key::new(pods.namespace.clone(), name), grace_period));
    names(server, pods).into_iter().map(evict).collect()
}

/// Whether any autoscaler of a namespace reads a metric.
pub(super) fn has_reader(server: &Server, namespace: &str, metric: &str) -> bool {
    let autoscalers = server.peek_all(Kind::HORIZONTAL_POD_AUTOSCALER, namespace);
    let mut sources = autoscalers.flat_map(|it| it.body["spec"]["metrics"].items()).flat_map(|it| it.map().iter());
    sources.any(|(_, source)| [&source["name"], &source["metric"]["name"]].iter().any(|it| it.str() == metric))
}

/// Puts a series into the annotation of its namespace, in the place of any that it replaces.
pub(super) fn load(server: &Server, namespace: &str, series: &Json) -> Result<Request> {
    let kind = series["kind"].as_str().map(|kind| server.registry().spelled(kind).ok_or_else(|| no_such_kind(kind)));
    let series = series.clone().with("kind", kind.transpose()?.map(|resource| resource.kind.name));
    let key = Key::cluster(namespace);
    let unreadable = |why| Status::new(Reason::BadRequest, why);
    let listed = server.peek(Kind::NAMESPACE, &key).map(|namespace| Load::listed_in(namespace));
    let mut all = listed.transpose().map_err(unreadable)?.unwrap_or_default();
    let new = Load::read(&series).map_err(unreadable)?;
    all.retain(|other| !Load::read(other).is_ok_and(|other| new.replaces(&other)));
    all.push(series);
    let metadata = json! { "annotations": Map::from_iter([(LOAD, Json::from(all).to_string())]) };
    Ok(Request::new(Kind::NAMESPACE, key, Action::Patch(Patch::Merge(json! { "metadata": metadata }))))
}
