//! The `expect` step.

use towtank_apiserver::schema::Shape;
use towtank_apiserver::{Json, Quantity, Server};

use super::format::Expect;
use super::selection;
use crate::invariants::{Verdict, Violation};
use crate::text::shortened;

const MOST_DIFFERENCES: usize = 10;

pub(super) fn check(expect: &Expect, server: &Server) -> Verdict {
    let selection = selection(&expect.kind, &expect.namespace, &expect.name, &expect.selector);
    let selected = selection.find(server);
    let resource = server.registry().spelled(&expect.kind);
    if expect.count.map_or(selected.items.is_empty(), |count| count != selected.items.len()) {
        let wanted = expect.count.map_or("at least 1".into(), |count| count.to_string());
        let mut violation =
            Violation::about(selected.objects(), format!("expected {wanted} of {selection}, found {selected}"));
        violation.wanted_kind = resource.map(|resource| resource.kind);
        return Err(violation);
    }
    for (partial, object) in expect.partial.iter().flat_map(|partial| selected.objects().map(move |it| (partial, it))) {
        let mut differences = Vec::new();
        compare(
            "",
            partial,
            &selected.json_of(object),
            resource.map_or(&Shape::Any, |it| &it.shape),
            None,
            &mut differences,
        );
        if !differences.is_empty() {
            let mut violation = Violation::about([object], format!("{object} does not match (- expected, + found)"));
            violation.details = differences.iter().take(MOST_DIFFERENCES).flat_map(Difference::lines).collect();
            return Err(violation);
        }
    }
    expect.that.iter().try_for_each(|condition| condition.check(&selected)).map_err(|unmet| unmet.about(&selected))
}

struct Difference {
    path: String,
    wanted: Json,
    found: Json,
}

impl Difference {
    fn lines(&self) -> [String; 2] {
        [('-', &self.wanted), ('+', &self.found)].map(|(sign, value)| {
            format!("{sign} {}: {}", self.path, if value.is_null() { "(absent)".into() } else { shortened(value, 300) })
        })
    }
}

/// Notes each place where `found` does not contain `wanted`. `merge_key` identifies the items of a list.
fn compare(path: &str, wanted: &Json, found: &Json, shape: &Shape, merge_key: Option<&str>, out: &mut Vec<Difference>) {
    match wanted {
        Json::Map(entries) if !entries.is_empty() => {
            for (key, wanted) in entries.iter() {
                let path = if path.is_empty() { key.to_string() } else { format!("{path}.{key}") };
                let merge_key = shape.field(key).and_then(|field| field.merge_key);
                compare(&path, wanted, &found[key], shape.field_shape(key), merge_key, out);
            }
        }
        Json::List(items) if !items.is_empty() => {
            items.iter().for_each(|item| compare_item(path, item, found, shape.item_shape(), merge_key, out));
        }
        // An empty map asks for nothing.
        Json::Map(_) if matches!(found, Json::Map(_)) => {}
        _ if is_same_value(wanted, found, shape) => {}
        _ => out.push(Difference { path: path.into(), wanted: wanted.clone(), found: found.clone() }),
    }
}

/// An item is compared with the one that has its key. Without a key, any item that contains it will do.
fn compare_item(
    path: &str,
    wanted: &Json,
    list: &Json,
    shape: &Shape,
    merge_key: Option<&str>,
    out: &mut Vec<Difference>,
) {
    let Some(key) = merge_key.filter(|key| wanted[*key].is_set()) else {
        let contains = |item: &Json| {
            let mut differences = Vec::new();
            compare(path, wanted, item, shape, None, &mut differences);
            differences.is_empty()
        };
        if !list.items().iter().any(contains) {
            out.push(Difference { path: path.into(), wanted: [wanted].into(), found: list.clone() });
        }
        return;
    };
    let path = format!("{path}[{key}={}]", wanted[key].as_str().map_or_else(|| wanted[key].to_string(), String::from));
    match list.items().iter().find(|item| item[key] == wanted[key]) {
        Some(found) => compare(&path, wanted, found, shape, None, out),
        None => out.push(Difference { path, wanted: wanted.clone(), found: Json::Null }),
    }
}

fn is_same_value(wanted: &Json, found: &Json, shape: &Shape) -> bool {
    let amount = |value: &Json| {
        Quantity::parse(&value.as_str().map_or_else(|| value.to_string(), String::from)).map(Quantity::millis)
    };
    wanted == found
        || found.is_null() && wanted.is_zero()
        || matches!((wanted, found), (Json::Float(float), Json::Int(int)) | (Json::Int(int), Json::Float(float)) if *float == *int as f64)
        || matches!(shape, Shape::Quantity) && amount(wanted).is_some() && amount(wanted) == amount(found)
}
