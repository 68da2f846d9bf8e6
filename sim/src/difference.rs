//! How two versions of an object differ.

use towtank_apiserver::{Json, Map, Object, Str};

/// The keys of either object whose values differ.
fn changed_keys<'a>(old: &'a Map, new: &'a Map) -> impl Iterator<Item = &'a Str> {
    let removed = old.keys().filter(|key| !new.contains_key(key));
    new.keys().filter(|key| old.get(key) != new.get(key)).chain(removed)
}

/// The JSON merge patch that turns `old` into `new`.
pub(crate) fn merge_patch(old: &Json, new: &Json) -> Json {
    let (Json::Map(from), Json::Map(to)) = (old, new) else { return new.clone() };
    Json::Map(changed_keys(from, to).map(|key| (key.clone(), merge_patch(&old[key], &new[key]))).collect())
}

/// One field that has another value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FieldChange {
    pub(crate) path: String,
    pub(crate) old: Json,
    pub(crate) new: Json,
}

/// What someone changed, without the fields that the server and kubectl keep for themselves.
pub(crate) fn field_changes(old: &Object, new: &Object) -> Vec<FieldChange> {
    const BOOKKEEPING: [&str; 5] = [
        ".resourceVersion",
        "metadata.generation",
        ".managedFields",
        "/last-applied-configuration",
        ".deletionGracePeriodSeconds",
    ];
    let mut changes = json_changes(&old.to_json(""), &new.to_json(""));
    changes.retain(|change| !BOOKKEEPING.iter().any(|field| change.path.ends_with(field)));
    // They mostly restate the other fields, and only the first few changes are shown.
    changes.sort_by_key(|change| change.path.starts_with("status.conditions"));
    changes
}

pub(crate) fn json_changes(old: &Json, new: &Json) -> Vec<FieldChange> {
    let mut changes = Vec::new();
    collect(String::new(), old, new, &mut changes);
    changes
}

fn collect(path: String, old: &Json, new: &Json, changes: &mut Vec<FieldChange>) {
    match (old, new) {
        _ if old == new => {}
        (Json::Map(_) | Json::Null, Json::Map(_) | Json::Null) => {
            let dot = if path.is_empty() { "" } else { "." };
            changed_keys(old.map(), new.map())
                .for_each(|key| collect(format!("{path}{dot}{key}"), &old[key], &new[key], changes));
        }
        (Json::List(from), Json::List(to)) if from.len() == to.len() && !path.ends_with(".managedFields") => {
            let pairs = from.iter().zip(to.iter()).enumerate();
            pairs.for_each(|(index, (old, new))| collect(format!("{path}[{index}]"), old, new, changes));
        }
        _ => changes.push(FieldChange { path, old: old.clone(), new: new.clone() }),
    }
}
