//! What server-side apply does with values: list their fields, compare, merge and prune them.

use std::mem::discriminant;

use super::field_set::{FieldSet, step_text};
use super::layout::{Layout, Piece, assemble};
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
    let Some(pieces) = layout.divide(config) else {
        let mut items = config.items().iter().enumerate();
        return items.try_for_each(|(index, item)| check(item, layout.item()).map_err(|it| format!("[{index}]{it}")));
    };
    let mut seen = Set::default();
    pieces.iter().enumerate().try_for_each(|(index, Piece { step, value, layout, .. })| match step.as_str() {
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
        let Some(pieces) = layout.divide(value) else { return FieldSet::leaf() };
        let is_member = !is_declared || (pieces.is_empty() && matches!(value, Json::Map(_)));
        FieldSet::node(is_member, pieces.into_iter().map(|it| (it.step, below(it.value, it.layout, it.is_declared))))
    }
    below(config, layout, true)
}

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
        let pieces = value.and_then(|value| layout.divide(value)).into_iter().flatten();
        pieces.map(|it| (it.step, (it.value.clone(), it.layout))).collect::<Table<_, _>>()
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
    let (theirs, ours) = match (layout.divide(live), layout.divide(config)) {
        (Some(theirs), Some(ours)) if discriminant(live) == discriminant(config) => (theirs, ours),
        (Some(theirs), None) if config.is_null() && !theirs.is_empty() => return live.clone(),
        _ => return config.clone(),
    };
    let places: Table<&Str, usize> = theirs.iter().enumerate().rev().map(|(place, it)| (&it.step, place)).collect();
    let named: Set<&Str> = ours.iter().map(|piece| &piece.step).collect();
    let mut shared = ours.iter().filter_map(|piece| places.get(&piece.step).copied()).peekable();
    let mut merged = Vec::new();
    let mut passed = 0;
    for piece in ours.iter().map(Some).chain([None]) {
        let until = shared.peek().copied().filter(|place| *place >= passed).unwrap_or(theirs.len());
        let kept = theirs[passed..until].iter().filter(|other| !named.contains(&other.step));
        merged.extend(kept.map(|other| (other.step.clone(), other.value.clone())));
        passed = until;
        if let Some(Piece { step, value, layout, .. }) = piece {
            let live = shared.next_if(|_| places.contains_key(step)).map_or(Json::null(), |place| theirs[place].value);
            merged.push((step.clone(), merge(live, value, *layout)));
        }
    }
    assemble(config, merged.into_iter())
}

/// Removes what was in `dropped` and is not in `owned`. Whoever owns part of a declared field keeps that field.
pub(super) fn prune(value: &Json, layout: Layout, dropped: &FieldSet, owned: &FieldSet) -> Json {
    let Some(pieces) = (!dropped.is_empty()).then(|| layout.divide(value)).flatten() else { return value.clone() };
    let kept = pieces.into_iter().filter_map(|piece| {
        let dropped = dropped.child(&piece.step);
        let owned = owned.child(&piece.step);
        let holds = |set: &FieldSet| set.is_member() || (piece.is_declared && !set.is_empty());
        (holds(&owned) || !holds(&dropped)).then(|| (piece.step, prune(piece.value, piece.layout, &dropped, &owned)))
    });
    assemble(value, kept)
}
