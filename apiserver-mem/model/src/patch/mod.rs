//! The ways to describe a change to an object.

mod json;
mod last_applied;
mod strategic;

pub use last_applied::{LAST_APPLIED, last_applied_patch, last_applied_record};

use crate::schema::Shape;
use crate::{Json, Map, Result, Status};

#[derive(Clone, Debug)]
pub enum Patch {
    /// RFC 6902.
    Json(Json),
    /// RFC 7386.
    Merge(Json),
    /// As a merge patch, but lists merge by their keys and `$` directives are obeyed.
    Strategic(Json),
    /// Server-side apply: all that one manager wants. With `force` it takes fields from others.
    Apply { configuration: Json, force: bool },
}

impl Patch {
    pub fn apply(&self, target: &Json, shape: &Shape) -> Result<Json> {
        match self {
            Patch::Json(operations) => json::apply(target, operations),
            Patch::Merge(patch @ Json::Map(_)) => Ok(merge(target, patch)),
            Patch::Strategic(Json::Map(patch)) => strategic::merge(target.map(), patch, shape).map(Json::Map),
            _ => Err(Status::bad_request("the patch must be a JSON object")),
        }
    }
}

/// Written here, and not left to the library, so that the result shares what the patch does not touch.
pub fn merge(target: &Json, patch: &Json) -> Json {
    let Json::Map(patch) = patch else { return patch.clone() };
    let mut merged = target.map().clone();
    merged.retain(|key, _| !patch.get(key).is_some_and(Json::is_null));
    let set = patch.iter().filter(|(_, value)| value.is_set());
    merged.overlay(&Map::from_iter(set.map(|(key, value)| (key.clone(), merge(&target[key], value)))));
    merged.into()
}
