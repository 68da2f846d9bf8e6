//! Strategic merge patches.

use crate::schema::Shape;
use crate::{Json, Map, Reason, Result, Set, Status, Table};

/// Says `replace` or `delete` of the map or list that it is in.
pub(super) const DIRECTIVE: &str = "$patch";
/// Lists the only fields that a map keeps, which is how one member of a union takes the place of another.
pub(super) const RETAIN_KEYS: &str = "$retainKeys";
/// Before the name of a list, gives the order of its items.
pub(super) const ORDER: &str = "$setElementOrder/";
/// Before the name of a list of scalars, gives those to remove.
pub(super) const DELETE_VALUES: &str = "$deleteFromPrimitiveList/";

fn unknown_directive(directive: &Json) -> Status {
    Status::new(Reason::Unknown, format!("unknown patch type: {directive}"))
}

/// Patches one map: first its directives, then its removals, then its values.
pub(super) fn merge(target: &Map, patch: &Map, shape: &Shape) -> Result<Map> {
    let mut merged = match patch.get(DIRECTIVE) {
        None => target.clone(),
        Some(directive) if directive.str() == "replace" => Map::new(),
        Some(directive) if directive.str() == "delete" => return Ok(Map::new()),
        Some(directive) => return Err(unknown_directive(directive)),
    };
    if let Some(retained) = patch.get(RETAIN_KEYS) {
        let retained: Set<_> = retained.items().iter().map(Json::str).collect();
        let is_stray = |key: &str| !key.starts_with('$') && !retained.contains(key);
        if let Some((key, _)) = patch.iter().find(|(key, value)| value.is_set() && is_stray(key)) {
            return Err(Status::bad_request(format!("the patch sets {key}, which its {RETAIN_KEYS} leaves out")));
        }
        merged.retain(|key, _| retained.contains(key));
    }
    // A null removes its field.
    merged.retain(|key, _| !patch.get(key).is_some_and(Json::is_null));
    // Added all at once, since inserting each would be quadratic in a large patch.
    let mut changes = Vec::new();
    for (key, value) in patch.iter().filter(|(key, value)| value.is_set() && *key != DIRECTIVE && *key != RETAIN_KEYS) {
        if let Some(name) = key.strip_prefix(DELETE_VALUES) {
            if let Some(list) = merged.get(name) {
                let unwanted: Set<_> = value.items().iter().collect();
                merged.insert(name, Json::from_iter(list.items().iter().filter(|item| !unwanted.contains(item))));
            }
        } else if let Some(name) = key.strip_prefix(ORDER) {
            // When the patch has the list too, both are handled together below.
            if let (None, Some(list)) = (patch.get(name), merged.get(name)) {
                merged.insert(name, merge_list(list.items(), &[], Some(value.items()), shape, name)?);
            }
        } else {
            let current = merged.get(key).unwrap_or(Json::null());
            let changed = match value {
                // What is new is taken as it is, even a list whose items repeat a key or lack it.
                _ if current.is_null() => match without_directives(value) {
                    Some(new) => new,
                    None => continue,
                },
                Json::Map(_) if shape.field(key).is_some_and(|field| field.is_replaced) => value.clone(),
                Json::Map(patch) => merge(current.map(), patch, shape.field_shape(key))?.into(),
                Json::List(items) if shape.field(key).is_some_and(|field| field.merge_key.is_some()) => {
                    let order = patch.iter().find(|(other, _)| other.strip_prefix(ORDER) == Some(key));
                    merge_list(current.items(), items, order.map(|(_, order)| order.items()), shape, key)?
                }
                value => value.clone(),
            };
            changes.push((key.clone(), changed));
        }
    }
    merged.overlay(&Map::from_iter(changes));
    Ok(merged)
}

/// A map with `$patch` is about what was there, so where nothing was it is left out. So are nulls.
fn without_directives(value: &Json) -> Option<Json> {
    let is_order = |key: &str| key == RETAIN_KEYS || key.starts_with(ORDER) || key.starts_with(DELETE_VALUES);
    match value {
        Json::Map(map) if map.contains_key(DIRECTIVE) => None,
        Json::Map(map) => {
            let given = map.iter().filter(|(key, value)| value.is_set() && !is_order(key));
            Some(Json::Map(given.filter_map(|(key, value)| Some((key.clone(), without_directives(value)?))).collect()))
        }
        Json::List(items) => Some(items.iter().filter_map(without_directives).collect()),
        plain => Some(plain.clone()),
    }
}

/// What tells an item from the others in its list: its merge key, or itself where there is none.
pub(super) fn identity<'a>(item: &'a Json, merge_key: &str) -> &'a Json {
    if merge_key.is_empty() { item } else { &item[merge_key] }
}

/// Merges the list under `name` in a value of shape `parent`.
fn merge_list(target: &[Json], patch: &[Json], order: Option<&[Json]>, parent: &Shape, name: &str) -> Result<Json> {
    let key = parent.field(name).and_then(|field| field.merge_key).unwrap_or_default();
    let shape = parent.field_shape(name).item_shape();
    let mut changes = Vec::new();
    let mut deleted = Set::default();
    let mut target = target;
    for item in patch {
        match item[DIRECTIVE].as_str() {
            Some("replace") => target = &[],
            _ if identity(item, key).is_null() => {
                return Err(Status::new(
                    Reason::Unknown,
                    format!("map: {item} does not contain declared merge key: {key}"),
                ));
            }
            Some("delete") => drop(deleted.insert(identity(item, key))),
            Some(_) => return Err(unknown_directive(&item[DIRECTIVE])),
            None => changes.push(item),
        }
    }
    if let Some(order) = order.filter(|order| !order.is_empty()) {
        let mut ordered = order.iter().map(|item| identity(item, key));
        if !changes.iter().all(|change| ordered.any(|it| it == identity(change, key))) {
            return Err(Status::new(
                Reason::Unknown,
                format!("the order in the patch's list does not match {ORDER}{name}"),
            ));
        }
    }
    let mut merged: Vec<Json> = target.iter().filter(|item| !deleted.contains(identity(item, key))).cloned().collect();
    let mut places = positions(target.iter().filter(|item| !deleted.contains(identity(item, key))), key);
    for change in &changes {
        let place = *places.entry(identity(change, key)).or_insert(merged.len());
        if place == merged.len() {
            merged.push(Json::Null);
        }
        merged[place] = match change {
            Json::Map(change) => merge(merged[place].map(), change, shape)?.into(),
            value => (*value).clone(),
        };
    }
    let wanted = order.map_or_else(|| positions(changes.into_iter(), key), |order| positions(order.iter(), key));
    Ok(arrange(merged, &wanted, &positions(target.iter(), key), key))
}

/// Where each identity first appears.
fn positions<'a>(items: impl Iterator<Item = &'a Json>, key: &str) -> Table<&'a Json, usize> {
    let mut positions = Table::default();
    for (index, item) in items.enumerate() {
        positions.entry(identity(item, key)).or_insert(index);
    }
    positions
}

/// Puts the items that the patch names in its order. Each other item goes before the first of those that it used
/// to precede, so new items come first.
fn arrange(items: Vec<Json>, wanted: &Table<&Json, usize>, before: &Table<&Json, usize>, key: &str) -> Json {
    let (mut named, others): (Vec<_>, Vec<_>) =
        items.into_iter().partition(|item| wanted.contains_key(identity(item, key)));
    named.sort_by_key(|item| wanted.get(identity(item, key)).copied());
    let mut others = others.into_iter().peekable();
    let mut arranged = Vec::with_capacity(named.len() + others.len());
    for item in named {
        let place = before.get(identity(&item, key));
        while let Some(other) = others.next_if(|other| before.get(identity(other, key)) < place) {
            arranged.push(other);
        }
        arranged.push(item);
    }
    arranged.extend(others);
    arranged.into()
}
