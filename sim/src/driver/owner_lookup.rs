//! `uid: $lookup` in an owner reference, since a file cannot know the UIDs of a run.

use towtank_apiserver::{Json, Key, Reason, Result, Server, Status};

const PLACEHOLDER: &str = "$lookup";

fn has_placeholder(value: &Json) -> bool {
    let mut parts = value.items().iter().chain(value.map().iter().map(|(_, part)| part));
    value.str() == PLACEHOLDER || parts.any(has_placeholder)
}

/// Gives each such reference the UID of the object that it names: the one in `namespace`, or else any.
pub(super) fn with_owner_uids(value: &Json, namespace: &str, server: &Server) -> Result<Json> {
    let inner = |value| with_owner_uids(value, namespace, server);
    match value {
        // What stays shared with the plan is defaulted and validated once for all the runs of a search.
        _ if !has_placeholder(value) => Ok(value.clone()),
        Json::Map(_) if value["uid"].str() == PLACEHOLDER => {
            let kind = value["kind"].str();
            let name = value["name"].str();
            let resource = server.registry().of_type(value["apiVersion"].str(), kind);
            let nearby = resource
                .and_then(|it| server.peek(it.kind, &Key::new(if it.namespaced { namespace } else { "" }, name)));
            let named =
                resource.into_iter().flat_map(|it| server.peek_all(it.kind, "")).filter(|it| it.key.name == name);
            let owner = nearby.or_else(|| named.min_by_key(|it| &it.key));
            let missing =
                || Status::new(Reason::NotFound, format!("there is no {kind} {name:?} to look up the UID of"));
            Ok(value.clone().with("uid", &owner.ok_or_else(missing)?.uid))
        }
        Json::Map(entries) => {
            entries.iter().map(|(key, value)| Ok((key.clone(), inner(value)?))).collect::<Result<_>>().map(Json::Map)
        }
        Json::List(items) => items.iter().map(inner).collect(),
        _ => Ok(value.clone()),
    }
}
