//! Client-side apply, as kubectl does it.

use super::strategic::{DELETE_VALUES, DIRECTIVE, ORDER, RETAIN_KEYS, identity};
use crate::schema::Shape;
use crate::{Json, Map, Object, Patch, Resource, Set, Table, format_str};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The manifest with a record of itself, as kubectl creates it.
pub fn with_last_applied(manifest: &Json) -> Json {
    let mut wanted = manifest.clone();
    // kubectl's own record always has the map of annotations; the server's has it only if the manifest does.
    wanted["metadata"]["annotations"].map_mut();
    let record = last_applied_record(&wanted);
    wanted["metadata"]["annotations"].set(LAST_APPLIED, record);
    wanted
}

/// The patch that brings `live` in line with a manifest.
///
/// It removes what the manifest applied last time had and this one lacks, and leaves others' fields alone.
pub fn last_applied_patch(manifest: &Json, live: &Object, resource: &Resource) -> Patch {
    let last = live.annotations.get_str(LAST_APPLIED).and_then(|text| text.parse().ok()).unwrap_or_default();
    Patch::Strategic(difference(&last, &with_last_applied(manifest), &resource.shape, false))
}

/// The annotation's text for a manifest.
pub fn last_applied_record(manifest: &Json) -> String {
    let mut manifest = manifest.clone();
    if manifest.at("metadata.annotations").is_set() {
        manifest["metadata"]["annotations"].map_mut().remove(LAST_APPLIED);
    }
    format!("{manifest}\n")
}

/// The strategic patch that sets all of `wanted`, and removes what only `last` has.
fn difference(last: &Json, wanted: &Json, shape: &Shape, is_union: bool) -> Json {
    let Json::Map(entries) = wanted else { return wanted.clone() };
    // Every former key starts as a removal, and those that are still wanted are overwritten below.
    let mut patch: Map = last.map().keys().map(|key| (key.clone(), Json::Null)).collect();
    if is_union && !entries.is_empty() {
        patch.insert(RETAIN_KEYS, Json::from_iter(entries.keys()));
    }
    for (name, value) in entries.iter() {
        let field = shape.field(name);
        let inner = shape.field_shape(name);
        let is_union = field.is_some_and(|field| field.retain_keys);
        let (Json::List(items), Some(key)) = (value, field.and_then(|field| field.merge_key)) else {
            patch.insert(name.clone(), difference(&last[name], value, inner, is_union));
            continue;
        };
        // Items that share a key, as a port for TCP and for UDP does, would be merged into one.
        let keys: Set<_> = items.iter().map(|item| identity(item, key)).collect();
        if last[name] == *value && keys.len() < items.len() {
            patch.remove(name);
            continue;
        }
        let earlier: Table<_, _> = last[name].items().iter().rev().map(|item| (identity(item, key), item)).collect();
        let counterpart = |item| earlier.get(identity(item, key)).copied().unwrap_or(Json::null());
        let dropped = last[name].items().iter().filter(|item| !keys.contains(identity(item, key)));
        let change = |item| difference(counterpart(item), item, inner.item_shape(), is_union);
        let mut changes: Vec<Json> = items.iter().map(change).collect();
        if key.is_empty() {
            patch.insert(format_str!("{DELETE_VALUES}{name}"), Json::from_iter(dropped));
        } else {
            changes.extend(dropped.map(|item| item.clone().with(DIRECTIVE, "delete")));
        }
        patch.insert(format_str!("{ORDER}{name}"), value);
        patch.insert(name.clone(), changes);
    }
    patch.into()
}
