//! What exists at the end of a run, as `kubectl get` would show it.

use std::sync::Arc;

use towtank_apiserver::{Json, Kind, Object, columns, custom_columns};
use towtank_controllers::root_ca;

use super::{RunReport, aligned};
use crate::text::counted;

const MOST_ROWS: usize = 30;

/// A table for each kind, without what every cluster has from the start.
pub(super) fn tables(run: &RunReport) -> Vec<Vec<String>> {
    let objects: Vec<_> = run.objects.iter().filter(|object| is_of_interest(object)).collect();
    objects.chunk_by(|left, right| left.kind == right.kind).map(|objects| table(run, objects)).collect()
}

fn is_of_interest(object: &Object) -> bool {
    let is_applied = object.annotations.keys().any(|key| key.ends_with("/last-applied-configuration"));
    let is_given = object.kind == Kind::CONFIG_MAP && object.key.name == root_ca::CONFIG_MAP
        || object.kind == Kind::SECRET
            && object.owner_references.iter().any(|it| it.kind == Kind::SERVICE_ACCOUNT.name);
    is_applied
        || !is_given
            && ![Kind::EVENT, Kind::LEASE, Kind::NAMESPACE, Kind::NODE, Kind::SERVICE_ACCOUNT, Kind::STORAGE_CLASS]
                .contains(&object.kind)
}

fn table(run: &RunReport, objects: &[&Arc<Object>]) -> Vec<String> {
    let kind = objects[0].kind;
    let custom = run.registry.get(kind).and_then(|resource| resource.custom.as_ref());
    let definitions = custom.map_or_else(|| columns::definitions(kind), custom_columns::definitions);
    let cells = |object: &Object| match custom {
        Some(custom) => custom_columns::cells(custom, &run.json_of(object), run.ended),
        None => columns::cells(object, run.ended),
    };
    let text = |cell: Json| {
        if cell.is_null() { String::new() } else { cell.as_str().map_or_else(|| cell.to_string(), String::from) }
    };
    let is_shown =
        |column: &Json| column["priority"].int() == 0 && !["Age", "Created At"].contains(&column["name"].str());
    let row = |first: String, cells: Vec<Json>| {
        let shown = cells.into_iter().zip(&definitions).filter(|(_, column)| is_shown(column)).skip(1);
        [first].into_iter().chain(shown.map(|(cell, _)| text(cell))).collect()
    };
    let head =
        row(kind.name.to_uppercase(), definitions.iter().map(|it| it["name"].str().to_uppercase().into()).collect());
    let body = objects.iter().take(MOST_ROWS).map(|object| row(object.key.to_string(), cells(object)));
    let rows: Vec<Vec<String>> = [head].into_iter().chain(body).collect();
    let rest = (objects.len() > MOST_ROWS).then(|| format!("and {}", counted(objects.len() - MOST_ROWS, "other")));
    aligned(&rows).into_iter().chain(rest).collect()
}
