//! The objects that the exercises are made of.

use towtank_apiserver::{Action, Json, Key, Kind, Meta, Object, Patch, Request, Str, format_str, json};

const GROUP: &str = "bench.towtank";

pub(super) fn name(index: usize) -> Str {
    format_str!("app-{index}")
}

pub(super) fn key(name: Str) -> Key {
    Key::new("default", name)
}

fn with_spec(kind: Kind, key: Key, spec: Json) -> Object {
    Object::new(kind, Meta::named(key), json! { "spec": spec })
}

fn pod_spec(version: u64) -> Json {
    let resources = json! { "requests": json! { "cpu": "100m", "memory": "64Mi" } };
    json! { "containers": [json! { "image": format_str!("app:{version}"), "name": "app", "resources": resources }] }
}

/// A Deployment, a StatefulSet or a DaemonSet.
pub(super) fn workload(kind: Kind, name: Str, replicas: usize) -> Object {
    let labels = json! { "app": &name };
    let spec = json! {
        "replicas": (kind != Kind::DAEMON_SET).then_some(replicas),
        "selector": json! { "matchLabels": &labels },
        "template": json! { "metadata": json! { "labels": labels }, "spec": pod_spec(1) },
    };
    with_spec(kind, key(name), spec)
}

pub(super) fn new_image(kind: Kind, name: Str, version: u64) -> Request {
    let patch = json! { "spec": json! { "template": json! { "spec": pod_spec(version) } } };
    Request::new(kind, key(name), Action::Patch(Patch::Merge(patch)))
}

pub(super) fn service(name: Str) -> Object {
    let spec = json! { "ports": [json! { "port": 80 }], "selector": json! { "app": &name } };
    with_spec(Kind::SERVICE, key(name), spec)
}

/// All are of one group, in which their names must not clash.
pub(super) fn definition(index: usize) -> Object {
    let spec = json! { "properties": json! { "size": json! { "minimum": 1, "type": "integer" } }, "type": "object" };
    let schema = json! { "openAPIV3Schema": json! { "properties": json! { "spec": spec }, "type": "object" } };
    let spec = json! {
        "group": GROUP,
        "names": json! { "kind": format_str!("Widget{index}"), "plural": format_str!("widget{index}s") },
        "scope": "Namespaced",
        "versions": [json! { "name": "v1", "schema": schema, "served": true, "storage": true }],
    };
    with_spec(Kind::CUSTOM_RESOURCE_DEFINITION, Key::cluster(format_str!("widget{index}s.{GROUP}")), spec)
}

/// A volume, and a claim that it is just large enough for. No two pairs are of one size.
pub(super) fn volume_and_claim(index: usize) -> [Object; 2] {
    let size = json! { "storage": format_str!("{}Mi", index + 1) };
    let modes = Json::from(["ReadWriteOnce"]);
    let volume = json! { "accessModes": &modes, "capacity": &size, "hostPath": json! { "path": "/data" } };
    let claim = json! { "accessModes": modes, "resources": json! { "requests": size } };
    [
        with_spec(Kind::PERSISTENT_VOLUME, Key::cluster(name(index)), volume),
        with_spec(Kind::PERSISTENT_VOLUME_CLAIM, key(name(index)), claim),
    ]
}

/// A pod with lists of this length, whose items must differ and must refer to one another. No scheduler takes it up.
pub(super) fn pod_with_lists(name: Str, length: usize) -> Object {
    let list = |item: &dyn Fn(Str) -> Json| Json::from_iter((0..length).map(|index| item(format_str!("item-{index}"))));
    let container = json! {
        "env": list(&|name| json! { "name": name, "value": "1" }),
        "image": "app:1",
        "name": "app",
        "resources": json! { "claims": list(&|name| json! { "name": name }) },
        "volumeMounts": list(&|name| json! { "mountPath": format_str!("/{name}"), "name": name }),
    };
    let spec = json! {
        "containers": [container],
        "initContainers": list(&|name| json! { "image": "app:1", "name": name }),
        "resourceClaims": list(&|name| json! { "name": &name, "resourceClaimName": name }),
        "schedulerName": "none",
        "tolerations": list(&|name| json! { "key": name, "operator": "Exists" }),
        "volumes": list(&|name| json! { "emptyDir": json! {}, "name": name }),
    };
    with_spec(Kind::POD, key(name), spec)
}

/// For such a pod: a change to its spec, which has all of it judged again.
pub(super) fn new_deadline(name: Str) -> Request {
    let patch = json! { "spec": json! { "activeDeadlineSeconds": 3600 } };
    Request::new(Kind::POD, key(name), Action::Patch(Patch::Strategic(patch)))
}
