//! What a path names.
//!
//! The path of an object is `/apis/GROUP/VERSION/namespaces/NAMESPACE/PLURAL/NAME/SUBRESOURCE`. The core group has
//! `/api` and no name, and the namespace and the parts after the plural may be absent.

use percent_encoding::percent_decode_str;

use crate::{Key, Kind, Reason, Registry, Resource, Result, Status, Subresource, names};

pub(super) enum Route<'a> {
    Objects(Target<'a>),
    /// Discovery, health and the like, as the segments of the path.
    Other(Vec<String>),
}

/// An object or a collection.
pub(super) struct Target<'a> {
    /// In the version that the path names.
    pub(super) resource: &'a Resource,
    pub(super) key: Key,
    pub(super) subresource: Subresource,
    /// The old spelling of a watch, with `watch` in the path.
    pub(super) is_watch: bool,
    /// A pod's log, which is made from the pod, so that the server is asked for no subresource.
    pub(super) is_log: bool,
}

/// The parts of the path of some objects, whether or not there is such a kind.
pub(super) struct Parts<'p> {
    pub(super) group: &'p str,
    version: &'p str,
    pub(super) namespace: &'p str,
    /// The plural, and any name and subresource.
    rest: &'p [&'p str],
    pub(super) is_watch: bool,
}

impl<'p> Parts<'p> {
    /// Routing and authorization both go by this, so that a request is let in as what it is served as.
    pub(super) fn of(segments: &'p [&'p str]) -> Option<Parts<'p>> {
        let (group, version, rest) = match segments {
            ["api", version, rest @ ..] if !rest.is_empty() => ("", *version, rest),
            ["apis", group, version, rest @ ..] if !rest.is_empty() => (*group, *version, rest),
            _ => return None,
        };
        let (is_watch, rest) = if let ["watch", rest @ ..] = rest { (true, rest) } else { (false, rest) };
        let (namespace, rest) = match rest {
            // These are subresources of a Namespace, although they look like collections within it.
            ["namespaces", _, "status" | "finalize"] if group.is_empty() => ("", rest),
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
            _ => ("", rest),
        };
        Some(Parts { group, version, namespace, rest, is_watch })
    }

    /// The plural, the name and the subresource.
    pub(super) fn names(&self) -> [&'p str; 3] {
        [0, 1, 2].map(|place| self.rest.get(place).copied().unwrap_or_default())
    }
}

pub(super) fn segments(decoded: &str) -> Vec<&str> {
    decoded.split('/').filter(|segment| !segment.is_empty()).collect()
}

pub(super) fn find<'a>(path: &str, registry: &'a Registry) -> Result<Route<'a>> {
    let decoded = percent_decode_str(path).decode_utf8().or(Err(Status::bad_request("the path is not UTF-8")))?;
    let segments = segments(&decoded);
    let Some(parts @ Parts { group, version, namespace, rest, is_watch }) = Parts::of(&segments) else {
        return Ok(Route::Other(segments.into_iter().map(String::from).collect()));
    };
    let [plural, name, subresource] = parts.names();
    // Without a namespace, a namespaced kind has a path only for the collection of all its objects.
    let is_in_scope =
        |it: &&Resource| if namespace.is_empty() { !it.namespaced || name.is_empty() } else { it.namespaced };
    let resource = registry.at(group, version, plural).filter(is_in_scope).ok_or_else(Status::no_such_resource)?;
    if let Some(problem) = names::path_segment(name).or(names::path_segment(namespace)) {
        return Err(Status::bad_request(format!("Name parameter invalid: {name:?}: {problem}")));
    }
    let is_log = resource.kind == Kind::POD && subresource == "log" && !is_watch;
    let subresource = if is_log { Subresource::None } else { subresource_named(resource, name, subresource)? };
    if rest.len() > 3 || (is_watch && subresource != Subresource::None) {
        return Err(Status::no_such_resource());
    }
    Ok(Route::Objects(Target { resource, key: Key::new(namespace, name), subresource, is_watch, is_log }))
}

/// One that Kubernetes has and this server lacks is refused with the reason, so that it is not taken for a typo.
fn subresource_named(resource: &Resource, object: &str, name: &str) -> Result<Subresource> {
    if name.is_empty() {
        return Ok(Subresource::None);
    } else if !resource.offered.subresources().iter().any(|known| known == name) {
        // One handler serves all custom resources, and has only this to say of what it lacks.
        return Err(if resource.is_built_in() {
            Status::no_such_resource()
        } else {
            Status::not_found(resource, object)
        });
    }
    Subresource::named(name).ok_or_else(|| {
        let message = format!("{}/{name} is not supported: towtank runs no containers", resource.plural);
        Status::new(Reason::MethodNotAllowed, message)
    })
}
