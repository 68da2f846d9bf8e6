//! The volume through which a pod gets the token of its account.

use crate::{Json, Rng, Str, json, names};

const TOKEN_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const TOKEN_VOLUME: &str = "kube-api-access-";
const MOUNTING: [&str; 2] = ["initContainers", "containers"];

thread_local! {
    // Every pod shares it. A copy per thread keeps parallel runs from fighting over its reference count.
    static TOKEN_SOURCE: Json = token_source();
}

pub(super) fn draw_name(rng: &mut Rng) -> Str {
    names::generate(TOKEN_VOLUME, rng)
}

/// The name of the token's volume in a pod that is admitted again, or was copied from another.
pub(super) fn own_name(spec: &Json) -> Option<Str> {
    let mut names = spec["volumes"].items().iter().map(|volume| &volume["name"]);
    names.find(|name| name.str().starts_with(TOKEN_VOLUME)).map(Json::to_str)
}

/// The token, the cluster's certificate and the namespace, which is what a client in a pod needs.
fn token_source() -> Json {
    let certificate = json! { "key": "ca.crt", "path": "ca.crt" };
    let own_namespace = json! { "apiVersion": "v1", "fieldPath": "metadata.namespace" };
    json! {
        "defaultMode": 0o644,
        "sources": [
            json! { "serviceAccountToken": json! { "expirationSeconds": 3607, "path": "token" } },
            json! { "configMap": json! { "items": [certificate], "name": "kube-root-ca.crt" } },
            json! { "downwardAPI": json! { "items": [json! { "fieldRef": own_namespace, "path": "namespace" }] } },
        ],
    }
}

/// Mounts the token in each container that has nothing at its path, and adds the volume if any needs it.
pub(super) fn mount(spec: &mut Json, name: Json) {
    let lacks_token =
        |container: &Json| !container["volumeMounts"].items().iter().any(|it| it["mountPath"].str() == TOKEN_PATH);
    let mount = json! { "mountPath": Str::new_static(TOKEN_PATH), "name": &name, "readOnly": true };
    let mut is_mounted = false;
    for list in MOUNTING {
        if spec[list].items().iter().any(lacks_token) {
            is_mounted = true;
            for container in spec[list].items_mut().iter_mut().filter(|container| lacks_token(container)) {
                container.push("volumeMounts", mount.clone());
            }
        }
    }
    if is_mounted && !spec["volumes"].items().iter().any(|volume| volume["name"] == name) {
        spec.push("volumes", json! { "name": name, "projected": TOKEN_SOURCE.with(Json::clone) });
    }
}

/// The spec with another name for what [`mount`] has added, unless it has added nothing.
pub(super) fn renamed(spec: &Json, old: &Str, new: &Str) -> Option<Json> {
    let mut renamed = with_last_renamed(spec, "volumes", old, new)?;
    let remounted =
        |container: &Json| with_last_renamed(container, "volumeMounts", old, new).unwrap_or_else(|| container.clone());
    for list in MOUNTING {
        if spec[list].is_set() {
            renamed[list] = spec[list].items().iter().map(remounted).collect();
        }
    }
    Some(renamed)
}

/// What `mount` adds is at the end of each list.
#[inline(always)]
fn with_last_renamed(holder: &Json, field: &str, old: &Str, new: &Str) -> Option<Json> {
    let Json::List(list) = &holder[field] else { return None };
    let last = list.last().filter(|last| last["name"].text() == old)?.map().replacing("name", new.into())?;
    holder.map().replacing(field, Json::List(list.replacing_last(last.into())?)).map(Json::Map)
}
