//! JSON patches, as Kubernetes reads RFC 6902.

use json_patch::{AddOperation, PatchOperation};
use serde_json::Value;

use crate::{Json, Reason, Result, Status};

/// Kubernetes' limit on the operations of one patch.
const MOST_OPERATIONS: usize = 10_000;
/// What the `copy` and `move` operations of one patch may carry, since each copy can double the object.
const MOST_CARRIED_BYTES: usize = 3 << 20;
/// How deep a patch may nest an object: as deep as JSON text is read.
const DEEPEST: usize = 128;

fn rejected(why: impl std::fmt::Display) -> Status {
    Status::new(Reason::Invalid, format!("the JSON patch does not apply: {why}"))
}

/// Applies the operations one at a time, so that the limits hold after each.
pub(super) fn apply(target: &Json, operations: &Json) -> Result<Json> {
    if !matches!(operations, Json::List(_)) {
        return Err(Status::bad_request("error decoding patch: a JSON patch must be a list of operations"));
    } else if operations.items().len() > MOST_OPERATIONS {
        let message = format!("a JSON patch may have at most {MOST_OPERATIONS} operations");
        return Err(Status::new(Reason::RequestEntityTooLarge, message));
    }
    let operations: Vec<PatchOperation> =
        serde_json::to_value(operations).and_then(serde_json::from_value).map_err(rejected)?;
    let mut document = serde_json::to_value(target).map_err(rejected)?;
    let mut carried = 0;
    for operation in operations {
        let source = match &operation {
            PatchOperation::Copy(copy) => document.pointer(copy.from.as_str()),
            PatchOperation::Move(moved) => document.pointer(moved.from.as_str()),
            _ => None,
        };
        carried += source.map_or(0, |value| value.to_string().len());
        if carried > MOST_CARRIED_BYTES {
            return Err(rejected(format_args!("it copies or moves more than {MOST_CARRIED_BYTES} bytes")));
        }
        perform(&mut document, operation)?;
    }
    serde_json::from_value(document).map_err(rejected)
}

fn perform(document: &mut Value, operation: PatchOperation) -> Result<()> {
    let path = operation.path().to_buf();
    // To Kubernetes, a key that a map lacks holds null. Finalizer helpers rely on it.
    let parent = path.parent().and_then(|parent| document.pointer(parent.as_str()));
    let is_vacant = parent.is_some_and(Value::is_object) && document.pointer(path.as_str()).is_none();
    let operation = match operation {
        PatchOperation::Test(test) if is_vacant && test.value.is_null() => return Ok(()),
        PatchOperation::Replace(it) if is_vacant => {
            PatchOperation::Add(AddOperation { path: it.path, value: it.value })
        }
        operation => operation,
    };
    let places_value = !matches!(operation, PatchOperation::Test(_) | PatchOperation::Remove(_));
    json_patch::patch_unsafe(document, &[operation])
        .map_err(|error| rejected(format_args!("{} at {path}", error.kind)))?;
    // A path that ends in `-` names no value, so the new last item is measured.
    let appended = || document.pointer(path.as_str().strip_suffix("/-")?)?.as_array()?.last();
    if places_value && path.count() + document.pointer(path.as_str()).or_else(appended).map_or(0, depth) > DEEPEST {
        return Err(rejected(format_args!("it nests more than {DEEPEST} levels deep")));
    }
    Ok(())
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(entries) => 1 + entries.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
