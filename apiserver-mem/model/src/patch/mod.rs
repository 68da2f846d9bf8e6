//! The ways to describe a change to an object.

mod json;
mod last_applied;
mod strategic;

use std::borrow::Cow;

pub use last_applied::{LAST_APPLIED, last_applied_patch, last_applied_record, with_last_applied};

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
    match patch {
        Json::Map(changes) => merge_fields(target, changes, |_| true),
        _ => patch.clone(),
    }
}

/// As [`merge`], for some fields of a patch. The others are left out of the result, even if the target has them.
pub fn merge_fields(target: &Json, changes: &Map, is_wanted: fn(&str) -> bool) -> Json {
    let merged = target.map().merged(changes, |key, old, new| match new {
        _ if new.is_null() || !is_wanted(key) => None,
        Json::Map(_) => Some(Cow::Owned(merge(old, new))),
        _ => Some(Cow::Borrowed(new)),
    });
    merged.into()
}
