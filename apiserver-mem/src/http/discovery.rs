//! What a server says about itself.
//!
//! Clients learn from these documents which kinds there are and at which URLs. They are made from the registry for each
//! request, so a new definition shows at once.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::accept::{Accept, Representation};
use super::{Input, JSON, Response, TEXT, header, line, openapi, openapi_v2, response};
use crate::{Json, Registry, Resource, Result, Status, Str, Subresource, Table, Verb, json};

/// The release of Kubernetes that this server behaves as.
pub const GIT_VERSION: &str = "v1.34.3+towtank";

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
const ROOT_PATHS: &str = "/api /api/v1 /apis /apis/ /healthz /livez /openapi/v2 /openapi/v3 /readyz /version";

/// The resources of each version of one group, the preferred version first.
type Versions<'a> = Table<&'a str, Vec<&'a Resource>>;

/// Answers a GET of a path that names no objects.
pub(super) fn answer(path: &[String], input: &Input, registry: &Registry) -> Result<Response> {
    let path: Vec<_> = path.iter().map(String::as_str).collect();
    let accept = input.header(header::ACCEPT);
    let groups = groups(registry.served().filter(|resource| tells_of(&path, resource.kind.group)));
    let resources = |group: &str, version: &str| {
        groups.get(group).and_then(|versions| versions.get(version)).ok_or_else(Status::no_such_resource)
    };
    // The core group has no name, and is under `/api` where the others are under `/apis`.
    let named = groups.iter().filter(|(group, _)| !group.is_empty());
    let json = match path[..] {
        [probe @ ("healthz" | "livez" | "readyz")] if input.params.has("verbose") => {
            return Ok(response(200, TEXT, format!("[+]ping ok\n{probe} check passed\n").into()));
        }
        ["healthz" | "livez" | "readyz", ..] => return Ok(response(200, TEXT, "ok".into())),
        ["openapi", "v2"] if accept.contains("protobuf") => return Ok(openapi_v2::empty_protobuf()),
        ["openapi", "v2"] => {
            openapi_v2::whole(&Vec::from_iter(groups.values().flat_map(Table::values).flatten().copied()))
        }
        [root @ ("api" | "apis")]
            if Accept::negotiate(accept, true)?.representation == Representation::AggregatedDiscovery =>
        {
            let listed = groups.iter().filter(|(group, _)| group.is_empty() == (root == "api"));
            return Ok(response(200, AGGREGATED, line(&aggregated(listed))));
        }
        [] => {
            let mut paths: BTreeSet<_> = ROOT_PATHS.split(' ').map(String::from).collect();
            for (group, versions) in named {
                paths.insert(format!("/apis/{group}"));
                paths.extend(versions.keys().map(|version| format!("/apis/{group}/{version}")));
            }
            json! { "paths": Json::from_iter(paths) }
        }
        ["version"] => version(),
        ["api"] => {
            let address = json! { "clientCIDR": "0.0.0.0/0", "serverAddress": input.header(header::HOST) };
            json! { "kind": "APIVersions", "serverAddressByClientCIDRs": [address], "versions": ["v1"] }
        }
        ["apis"] => {
            let listed = Json::from_iter(named.map(|(name, versions)| group(name, versions)));
            json! { "apiVersion": "v1", "groups": listed, "kind": "APIGroupList" }
        }
        ["apis", name] => {
            let versions = groups.get(name).ok_or_else(Status::no_such_resource)?;
            group(name, versions).with("apiVersion", "v1").with("kind", "APIGroup")
        }
        ["api", version] => resource_list(resources("", version)?),
        ["apis", group, version] => resource_list(resources(group, version)?),
        ["openapi", "v3"] => openapi::index(groups.values().flat_map(Table::values).map(|resources| resources[0])),
        ["openapi", "v3", "api", version] => openapi::document(resources("", version)?),
        ["openapi", "v3", "apis", group, version] => openapi::document(resources(group, version)?),
        _ => return Err(Status::no_such_resource()),
    };
    Ok(response(200, JSON, line(&json)))
}

/// Clients choose features by this, so it is the release of Kubernetes whose behaviour is followed.
fn version() -> Json {
    json! {
        "buildDate": "2025-12-09T00:00:00Z",
        "compiler": "rustc",
        "emulationMajor": "1",
        "emulationMinor": "34",
        "gitCommit": "",
        "gitTreeState": "",
        "gitVersion": GIT_VERSION,
        "goVersion": "",
        "major": "1",
        "minCompatibilityMajor": "1",
        "minCompatibilityMinor": "33",
        "minor": "34",
        "platform": format!("{}/{}", std::env::consts::OS, std::env::consts::ARCH),
    }
}

/// Whether the document at a path depends on a group. A client may ask for each group in turn.
fn tells_of(path: &[&str], group: &str) -> bool {
    match path {
        ["healthz" | "livez" | "readyz" | "version", ..] => false,
        ["api", ..] | ["openapi", "v3", "api", ..] => group.is_empty(),
        ["apis", name, ..] | ["openapi", "v3", "apis", name, ..] => group == *name,
        _ => true,
    }
}

/// By group and then by version.
fn groups<'a>(resources: impl Iterator<Item = &'a Resource>) -> Table<&'a str, Versions<'a>> {
    let mut groups = Table::<_, Versions>::default();
    for resource in resources {
        groups.entry(resource.kind.group).or_default().entry(resource.version()).or_default().push(resource);
    }
    groups.values_mut().for_each(|versions| versions.sort_by_cached_key(|name, _| (Reverse(priority(name)), *name)));
    groups
}

/// Orders `v1alpha1`, `v1beta1`, `v1` and `v2` in that way. A name of another form is below them all.
fn priority(version: &str) -> Option<(u8, u64, u64)> {
    let numbers = version.strip_prefix('v')?;
    let staged =
        [(0, "alpha"), (1, "beta")].into_iter().find_map(|(stage, word)| Some((stage, numbers.split_once(word)?)));
    let (stage, (major, minor)) = staged.unwrap_or((2, (numbers, "0")));
    Some((stage, major.parse().ok()?, minor.parse().ok()?))
}

/// An `APIGroup`, without its type.
fn group(name: &str, versions: &Versions) -> Json {
    let version = |version: &&str| json! { "groupVersion": format!("{name}/{version}"), "version": *version };
    let versions: Vec<_> = versions.keys().map(version).collect();
    json! { "name": name, "preferredVersion": versions.first(), "versions": versions }
}

fn unless_empty(names: &[Str]) -> Option<Json> {
    (!names.is_empty()).then(|| names.iter().collect())
}

/// Each subresource's name, type and verbs. The group and version are empty if they are those of the resource.
fn subresources(resource: &Resource) -> impl Iterator<Item = (&Str, [&'static str; 3], Json)> {
    resource.offered.subresources().iter().map(|name| {
        let subresource = Subresource::named(name);
        let allowed = |subresource: Subresource| {
            [Verb::Create, Verb::Get, Verb::Patch, Verb::Update].map(|it| subresource.allows(it).then(|| it.name()))
        };
        let connect = &["create", "get"][..];
        let any = &["create", "delete", "get", "patch", "update"][..];
        // Subresources that are refused here are listed all the same, as Kubernetes lists them.
        let (kind, verbs): (_, &[_]) = match (name.as_str(), resource.kind.name) {
            ("attach", _) => (["", "", "PodAttachOptions"], connect),
            ("exec", _) => (["", "", "PodExecOptions"], connect),
            ("portforward", _) => (["", "", "PodPortForwardOptions"], connect),
            ("proxy", "Node") => (["", "", "NodeProxyOptions"], any),
            ("proxy", "Pod") => (["", "", "PodProxyOptions"], any),
            ("proxy", _) => (["", "", "ServiceProxyOptions"], any),
            ("log", kind) => (["", "", kind], &["get"]),
            (_, kind) => match subresource.and_then(Subresource::own_type) {
                Some((own, ..)) => ([own.group, if own.group.is_empty() { "" } else { "v1" }, own.name], &[]),
                None => (["", "", kind], &["get", "patch", "update"]),
            },
        };
        (
            name,
            kind,
            subresource
                .map_or_else(|| verbs.iter().copied().collect(), |it| allowed(it).into_iter().flatten().collect()),
        )
    })
}

/// The `APIResourceList` of one group and version, in which a subresource is an entry of its own.
fn resource_list(resources: &[&Resource]) -> Json {
    let entries = |resource: &&Resource| {
        let whole = json! {
            "categories": unless_empty(&resource.categories),
            "kind": resource.kind.name,
            "name": &resource.plural,
            "namespaced": resource.namespaced,
            "shortNames": unless_empty(&resource.short_names),
            "singularName": &resource.singular,
            "verbs": unless_empty(resource.offered.verbs()),
        };
        let parts = subresources(resource).map(|(name, [group, version, kind], verbs)| {
            json! {
                "group": Some(group).filter(|group| !group.is_empty()),
                "kind": kind,
                "name": format!("{}/{name}", resource.plural),
                "namespaced": resource.namespaced,
                "singularName": "",
                "verbs": verbs,
                "version": Some(version).filter(|version| !version.is_empty()),
            }
        });
        [whole].into_iter().chain(parts).collect::<Vec<_>>()
    };
    json! {
        "apiVersion": (!resources[0].kind.group.is_empty()).then_some("v1"),
        "groupVersion": &resources[0].api_version,
        "kind": "APIResourceList",
        "resources": Json::from_iter(resources.iter().flat_map(entries)),
    }
}

/// The document that spares a client one request for each group and version.
fn aggregated<'a>(groups: impl Iterator<Item = (&'a &'a str, &'a Versions<'a>)>) -> Json {
    let resource = |resource: &&Resource| {
        let kind = |[group, version, kind]: [&str; 3]| match group {
            // Kubernetes spells out the group and version only for a custom kind.
            "" if !resource.is_built_in() => {
                json! { "group": resource.kind.group, "kind": kind, "version": resource.version() }
            }
            _ => json! { "group": group, "kind": kind, "version": version },
        };
        let subresource =
            |(name, its_kind, verbs)| json! { "responseKind": kind(its_kind), "subresource": name, "verbs": verbs };
        json! {
            "categories": unless_empty(&resource.categories),
            "resource": &resource.plural,
            "responseKind": kind(["", "", resource.kind.name]),
            "scope": if resource.namespaced { "Namespaced" } else { "Cluster" },
            "shortNames": unless_empty(&resource.short_names),
            "singularResource": &resource.singular,
            "subresources": Some(Json::from_iter(subresources(resource).map(subresource))).filter(|parts| !parts.is_zero()),
            "verbs": unless_empty(resource.offered.verbs()),
        }
    };
    let version = |(name, resources): (&&str, &Vec<&Resource>)| {
        json! { "freshness": "Current", "resources": Json::from_iter(resources.iter().map(resource)), "version": *name }
    };
    let group = |(name, versions): (&&str, &Versions)| {
        let metadata = json! { "name": Some(*name).filter(|name| !name.is_empty()) };
        json! { "metadata": metadata, "versions": Json::from_iter(versions.iter().map(version)) }
    };
    json! {
        "apiVersion": "apidiscovery.k8s.io/v2",
        "items": Json::from_iter(groups.map(group)),
        "kind": "APIGroupDiscoveryList",
        "metadata": json! {},
    }
}
