//! What server-side apply does with values: list their fields, compare, merge and prune them.

use std::mem::discriminant;

use super::field_set::{FieldSet, step_text};
use super::layout::{Layout, Part, assemble};
use crate::{Json, Set, Str, Table};

/// Why a configuration cannot be divided among managers, as a path and a problem.
pub(super) fn check(config: &Json, layout: Layout) -> Result<(), String> {
    if let Some(wanted) = layout.mismatch(config) {
        return Err(format!(": expected {wanted}, got {:.80}", config.to_string()));
    }
    for (name, value) in config.map().iter() {
        let checked = if layout.admits(name) {
            check(value, layout.field(name))
        } else {
            Err(": field not declared in schema".into())
        };
        checked.map_err(|problem| format!(".{name}{problem}"))?;
    }
    if config.items().is_empty() {
        return Ok(());
    }
    // A list that is owned as a whole needs no keys, but its items must still fit their type.
    let Some(parts) = layout.divide(config) else {
        let mut items = config.items().iter().enumerate();
        return items.try_for_each(|(index, item)| check(item, layout.item()).map_err(|it| format!("[{index}]{it}")));
    };
    let mut seen = Set::default();
    parts.iter().enumerate().try_for_each(|(index, Part { step, value, layout, .. })| match step.as_str() {
        "k:{}" => {
            Err(format!(": element {index}: associative list with keys has an element that omits all key fields"))
        }
        _ if !seen.insert(step) => Err(format!(": duplicate entries for key {}", step_text(step))),
        _ => check(value, *layout).map_err(|problem| format!("{}{problem}", step_text(step))),
    })
}

/// The fields that a configuration has an opinion on.
pub(super) fn fields(config: &Json, layout: Layout) -> FieldSet {
    fn below(value: &Json, layout: Layout, is_declared: bool) -> FieldSet {
        let Some(parts) = layout.divide(value) else { return FieldSet::leaf() };
        // An entry or an item is owned for being there. A declared field is owned only through its parts, unless it is
        // an empty map, which has none to stand for it.
        let is_member = !is_declared || (parts.is_empty() && matches!(value, Json::Map(_)));
        FieldSet::node(is_member, parts.into_iter().map(|it| (it.step, below(it.value, it.layout, it.is_declared))))
    }
    below(config, layout, true)
}

/// The fields that differ between two values.
#[derive(Default)]
pub(super) struct Difference {
    /// Added or modified.
    pub(super) written: FieldSet,
    pub(super) removed: FieldSet,
}

/// `None` is an absent value, which differs from a null.
pub(super) fn compare(old: Option<&Json>, new: Option<&Json>, layout: Layout) -> Difference {
    if old == new {
        return Difference::default();
    }
    let by_step = |value: Option<&'_ Json>| {
        let parts = value.and_then(|value| layout.divide(value)).into_iter().flatten();
        parts.map(|it| (it.step, (it.value.clone(), it.layout))).collect::<Table<_, _>>()
    };
    let before = by_step(old);
    let after = by_step(new);
    let mut written = Vec::new();
    let mut removed = Vec::new();
    for (step, (_, layout)) in after.iter().chain(before.iter().filter(|(step, _)| !after.contains_key(*step))) {
        let difference = compare(before.get(step).map(|it| &it.0), after.get(step).map(|it| &it.0), *layout);
        written.push((step.clone(), difference.written));
        removed.push((step.clone(), difference.removed));
    }
    // The place itself is written if it is new, if it has no parts to account for the change, or if it has turned from
    // one sort of value into another.
    let is_replaced = match (old, new) {
        (Some(old), Some(new)) => {
            written.is_empty() || (old.is_set() && new.is_set() && discriminant(old) != discriminant(new))
        }
        (old, _) => old.is_none(),
    };
    Difference { written: FieldSet::node(is_replaced, written), removed: FieldSet::node(new.is_none(), removed) }
}

/// The configuration laid over the live value. Its order wins; what it does not name keeps its place.
pub(super) fn merge(live: &Json, config: &Json, layout: Layout) -> Json {
    let (live_parts, config_parts) = match (layout.divide(live), layout.divide(config)) {
        (Some(live_parts), Some(config_parts)) if discriminant(live) == discriminant(config) => {
            (live_parts, config_parts)
        }
        // A null has no opinion on the parts, which others may own.
        (Some(live_parts), None) if config.is_null() && !live_parts.is_empty() => return live.clone(),
        _ => return config.clone(),
    };
    // In reverse, so that of two parts with one step the first is found.
    let places: Table<&Str, usize> = live_parts.iter().enumerate().rev().map(|(place, it)| (&it.step, place)).collect();
    let named: Set<&Str> = config_parts.iter().map(|part| &part.step).collect();
    // Where the live value has each part that the configuration names too, in the configuration's order.
    let mut shared = config_parts.iter().filter_map(|part| places.get(&part.step).copied()).peekable();
    let mut merged = Vec::new();
    let mut passed = 0;
    // Before each part of the configuration go the live parts that it does not name, up to the next one that both have.
    // The last round, with no part, adds those that are left.
    for part in config_parts.iter().map(Some).chain([None]) {
        let until = shared.peek().copied().filter(|place| *place >= passed).unwrap_or(live_parts.len());
        let kept = live_parts[passed..until].iter().filter(|other| !named.contains(&other.step));
        merged.extend(kept.map(|other| (other.step.clone(), other.value.clone())));
        passed = until;
        if let Some(Part { step, value, layout, .. }) = part {
            let live =
                shared.next_if(|_| places.contains_key(step)).map_or(Json::null(), |place| live_parts[place].value);
            merged.push((step.clone(), merge(live, value, *layout)));
        }
    }
    assemble(config, merged.into_iter())
}

/// Removes what was in `dropped` and is not in `owned`. Whoever owns part of a declared field keeps that field.
pub(super) fn prune(value: &Json, layout: Layout, dropped: &FieldSet, owned: &FieldSet) -> Json {
    let Some(parts) = (!dropped.is_empty()).then(|| layout.divide(value)).flatten() else { return value.clone() };
    let kept = parts.into_iter().filter_map(|part| {
        let dropped = dropped.child(&part.step);
        let owned = owned.child(&part.step);
        let holds = |set: &FieldSet| set.is_member() || (part.is_declared && !set.is_empty());
        let left = (holds(&owned) || !holds(&dropped)).then(|| prune(part.value, part.layout, &dropped, &owned))?;
        // What has lost its last part becomes null, which to a built-in type is no field at all.
        let is_emptied =
            part.is_declared && left.is_zero() && !part.value.is_zero() && matches!(layout, Layout::BuiltIn(..));
        (!is_emptied).then_some((part.step, left))
    });
    assemble(value, kept)
}
