//! The ways to describe a change to an object.

mod last_applied;
mod strategic;

pub use last_applied::last_applied_patch;

use crate::schema::Shape;
use crate::{Json, Reason, Result, Status};

/// Kubernetes' limit on the operations of one JSON patch.
const MOST_OPERATIONS: usize = 10_000;
/// What the `copy` operations of one JSON patch may add, since each can double the object.
const MOST_COPIED_BYTES: usize = 3 << 20;
/// How deep a JSON patch may nest an object: as deep as JSON text is read.
const DEEPEST: usize = 128;

#[derive(Clone, Debug)]
pub enum Patch {
    /// RFC 6902.
    Json(Json),
    /// RFC 7386.
    Merge(Json),
    /// As a merge patch, but lists merge by their keys and `$` directives are obeyed.
    Strategic(Json),
}

impl Patch {
    pub(crate) fn apply(&self, target: &Json, shape: &Shape) -> Result<Json> {
        match self {
            Patch::Json(operations) => json_patch(target, operations),
            Patch::Merge(patch @ Json::Map(_)) => Ok(merge(target, patch)),
            Patch::Strategic(Json::Map(patch)) => strategic::merge(target.map(), patch, shape).map(Json::Map),
            _ => Err(Status::bad_request("the patch must be a JSON object")),
        }
    }
}

/// Written here, and not left to the library, so that the result shares what the patch does not touch.
fn merge(target: &Json, patch: &Json) -> Json {
    let Json::Map(patch) = patch else { return patch.clone() };
    let mut merged = target.map().clone();
    for (key, value) in patch.iter() {
        match value {
            Json::Null => drop(merged.remove(key)),
            value => merged.insert(key.clone(), merge(&target[key], value)),
        }
    }
    merged.into()
}

fn json_patch(target: &Json, operations: &Json) -> Result<Json> {
    let bad_request = |error: serde_json::Error| Status::bad_request(format!("the JSON patch is not valid: {error}"));
    let rejected = |why: String| Status::new(Reason::Invalid, format!("the JSON patch does not apply: {why}"));
    let operations: json_patch::Patch =
        serde_json::to_value(operations).and_then(serde_json::from_value).map_err(bad_request)?;
    if operations.len() > MOST_OPERATIONS {
        let message = format!("a JSON patch may have at most {MOST_OPERATIONS} operations");
        return Err(Status::new(Reason::RequestEntityTooLarge, message));
    }
    let mut document = serde_json::to_value(target).map_err(bad_request)?;
    let mut copied = 0;
    for operation in operations.iter() {
        if let json_patch::PatchOperation::Copy(copy) = operation {
            copied += document.pointer(copy.from.as_str()).map_or(0, |value| value.to_string().len());
        }
        if copied > MOST_COPIED_BYTES {
            return Err(rejected(format!("it copies more than {MOST_COPIED_BYTES} bytes")));
        }
        json_patch::patch_unsafe(&mut document, std::slice::from_ref(operation))
            .map_err(|error| rejected(format!("{} at {}", error.kind, error.path)))?;
        let placed = document.pointer(operation.path().as_str());
        if operation.path().count() + placed.map_or(0, depth) > DEEPEST {
            return Err(rejected(format!("it nests more than {DEEPEST} levels deep")));
        }
    }
    serde_json::from_value(document).map_err(bad_request)
}

fn depth(value: &serde_json::Value) -> usize {
    match value {
        serde_json::Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        serde_json::Value::Object(entries) => 1 + entries.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
