//! The requests that kubectl would send for a step.

use towtank_apiserver::{
    Action, Body, DeleteOptions, FieldValidation, Json, Key, Kind, Map, Patch, Reason, Request, Resource, Result,
    Server, Status, Subresource, json, last_applied_patch,
};
use towtank_controllers::{LOAD, Load};

use super::format::{Delete, Evict, LoadStep, PatchStep, Scale};
use super::owner_lookup::with_owner_uids;
use super::{namespace_or_default, selection};

pub(crate) fn no_such_kind(kind: &str) -> Status {
    Status::new(Reason::NotFound, format!("the server has no kind {kind:?}"))
}

pub(crate) fn request(resource: &Resource, key: Key, action: Action) -> Request {
    let mut request = Request::new(resource.stored_kind(), key, action);
    request.options.api_version = resource.api_version.clone();
    request.options.field_validation = FieldValidation::Strict;
    request
}

fn named(server: &Server, kind: &str, namespace: &Option<String>, name: &str, action: Action) -> Result<Request> {
    let resource = server.registry().spelled(kind).ok_or_else(|| no_such_kind(kind))?;
    let namespace = if resource.namespaced { namespace_or_default(namespace.as_deref()) } else { "" };
    Ok(request(resource, Key::new(namespace, name), action))
}

pub(crate) fn apply(server: &Server, manifest: &Json) -> Result<Request> {
    let kind = manifest["kind"].str();
    let metadata = &manifest["metadata"];
    let resource = server.registry().exactly(manifest["apiVersion"].str(), kind).ok_or_else(|| no_such_kind(kind))?;
    let namespace = if resource.namespaced { namespace_or_default(metadata["namespace"].as_str()) } else { "" };
    let key = Key::new(namespace, metadata["name"].str());
    let live = server.peek(resource.stored_kind(), &key);
    let (whole, patch) =
        last_applied_patch(&with_owner_uids(manifest, namespace, server)?, live.map(|live| &**live), resource);
    Ok(request(resource, key, if live.is_some() { Action::Patch(patch) } else { Action::Create(Body::Json(whole)) }))
}

pub(crate) fn patch(server: &Server, step: &PatchStep) -> Result<Request> {
    let resolved = |body: &Json| with_owner_uids(body, namespace_or_default(step.namespace.as_deref()), server);
    let patch = match (&step.merge, &step.strategic) {
        (Some(merge), _) => Patch::Merge(resolved(merge)?),
        (_, Some(strategic)) => Patch::Strategic(resolved(strategic)?),
        _ => Patch::Json(resolved(&step.json.iter().flatten().collect())?),
    };
    Ok(named(server, &step.kind, &step.namespace, &step.name, Action::Patch(patch))?
        .on(step.subresource.unwrap_or_default()))
}

pub(crate) fn scale(server: &Server, step: &Scale) -> Result<Request> {
    let patch = Patch::Merge(json! { "spec": json! { "replicas": step.replicas } });
    Ok(named(server, &step.kind, &step.namespace, &step.name, Action::Patch(patch))?.on(Subresource::Scale))
}

pub(crate) fn delete(server: &Server, step: &Delete) -> Vec<Result<Request>> {
    let options = DeleteOptions {
        grace_period_seconds: step.grace_period.map(i64::from),
        propagation: step.cascade.or(Some(towtank_apiserver::Propagation::Background)),
        ..DeleteOptions::default()
    };
    let delete = |name: &str| named(server, &step.kind, &step.namespace, name, Action::Delete(options.clone()));
    match &step.name {
        Some(name) => vec![delete(name)],
        None => {
            let selected = selection(&step.kind, &step.namespace, &None, &step.selector).find(server);
            selected.objects().map(|object| delete(&object.key.name)).collect()
        }
    }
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

pub(super) fn evict(server: &Server, step: &Evict) -> Vec<Result<Request>> {
    let pods = match &step.name {
        Some(name) => vec![Key::new(namespace_or_default(step.namespace.as_deref()), name)],
        None => {
            let selected = selection(Kind::POD.name, &step.namespace, &None, &step.selector).find(server);
            selected.objects().map(|pod| pod.key.clone()).collect()
        }
    };
    pods.into_iter().map(|pod| Ok(eviction(pod, step.grace_period))).collect()
}

/// The step as an item of its namespace's annotation.
pub(super) fn series(step: &LoadStep) -> Json {
    json! {
        "container": step.container.clone(),
        "each": step.each.clone(),
        "kind": step.kind.clone(),
        "labels": step.labels.clone().map(Map::from_iter),
        "metric": step.metric.as_str(),
        "name": step.name.clone(),
        "selector": step.selector.clone().map(String::from),
        "total": step.total.clone(),
    }
}

pub(super) fn has_reader(server: &Server, step: &LoadStep) -> bool {
    let autoscalers = server.peek_all(Kind::HORIZONTAL_POD_AUTOSCALER, namespace_or_default(step.namespace.as_deref()));
    let mut sources = autoscalers.flat_map(|it| it.body["spec"]["metrics"].items()).flat_map(|it| it.map().iter());
    sources.any(|(_, source)| [&source["name"], &source["metric"]["name"]].iter().any(|it| it.str() == step.metric))
}

pub(super) fn load(server: &Server, step: &LoadStep) -> Result<Request> {
    let kind = step.kind.as_deref().map(|kind| server.registry().spelled(kind).ok_or_else(|| no_such_kind(kind)));
    let series = series(step).with("kind", kind.transpose()?.map(|resource| resource.kind.name));
    let key = Key::cluster(namespace_or_default(step.namespace.as_deref()));
    let unreadable = |why| Status::new(Reason::BadRequest, why);
    let listed = server.peek(Kind::NAMESPACE, &key).map(|namespace| Load::listed_in(namespace));
    let mut all = listed.transpose().map_err(unreadable)?.unwrap_or_default();
    let new = Load::read(&series).map_err(unreadable)?;
    all.retain(|other| !Load::read(other).is_ok_and(|other| new.replaces(&other)));
    all.push(series);
    let metadata = json! { "annotations": Map::from_iter([(LOAD, Json::from(all).to_string())]) };
    Ok(Request::new(Kind::NAMESPACE, key, Action::Patch(Patch::Merge(json! { "metadata": metadata }))))
}
