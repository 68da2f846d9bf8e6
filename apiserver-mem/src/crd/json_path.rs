//! The JSONPath of printer columns: fields, indexes, slices, wildcards, filters and descent.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use crate::Json;

/// Filters may nest, but not without end.
const LONGEST: usize = 512;

/// The first value at a path such as `.status.conditions[?(@.type=="Ready")].status`.
pub(super) fn first<'a>(root: &'a Json, path: &str) -> Option<&'a Json> {
    // Each further descent would multiply the work by the depth of the object.
    let is_modest = |path: &&str| path.len() <= LONGEST && path.find("..") == path.rfind("..");
    let mut found = vec![root];
    let mut rest = Some(path.trim()).filter(is_modest)?;
    // Each step leads from every value found so far to any number of others.
    while !rest.is_empty() {
        let (step, after) = split_step(rest)?;
        let next = |value| if rest.starts_with("..") { descend(value) } else { follow(value, step) };
        found = found.into_iter().flat_map(next).filter(|value| value.is_set()).collect();
        rest = after;
    }
    found.first().copied()
}

/// Takes off a `.field` or a `[selection]`.
fn split_step(path: &str) -> Option<(&str, &str)> {
    let end = match path.as_bytes()[0] {
        b'[' if path.starts_with("[?(") => path.find(")]")? + 2,
        b'[' => path.find(']')? + 1,
        b'.' => {
            // A backslash lets a key, such as that of a label, have a dot in it.
            let starts_step = |(at, c): &(usize, char)| matches!(c, '.' | '[') && !path[..*at].ends_with('\\');
            path.char_indices().skip(1).find(starts_step).map_or(path.len(), |(at, _)| at)
        }
        _ => return None,
    };
    Some(path.split_at(end))
}

/// The items of a list, or the values of a map.
fn parts(value: &Json) -> impl Iterator<Item = &Json> {
    value.items().iter().chain(value.map().iter().map(|(_, value)| value))
}

/// The value and all that is in it.
fn descend(value: &Json) -> Vec<&Json> {
    [value].into_iter().chain(parts(value).flat_map(descend)).collect()
}

/// For `start:end`, where either may be left out or count from the back.
fn slice<'a>(items: &'a [Json], bounds: &str) -> Option<&'a [Json]> {
    let place = |bound: &str, usual| match bound.parse::<isize>() {
        Ok(back @ ..0) => items.len().checked_add_signed(back),
        Ok(place) => Some(place.unsigned_abs()),
        Err(_) => bound.is_empty().then_some(usual),
    };
    let (start, end) = bounds.split_once(':')?;
    items.get(place(start, 0)?..place(end, items.len())?)
}

/// The values that one step leads to.
fn follow<'a>(value: &'a Json, step: &str) -> Vec<&'a Json> {
    let items = value.items();
    let inner = step.strip_prefix('.').unwrap_or_else(|| &step[1..step.len() - 1]);
    if let Some(filter) = inner.strip_prefix("?(@").and_then(|filter| filter.strip_suffix(')')) {
        return items.iter().filter(|item| passes(item, filter)).collect();
    }
    match inner.parse::<isize>() {
        _ if inner == "*" => parts(value).collect(),
        _ if inner.contains(':') && !items.is_empty() => slice(items, inner).unwrap_or_default().iter().collect(),
        _ if inner.is_empty() => vec![value],
        Ok(index @ 0..) if step.starts_with('[') => items.get(index.unsigned_abs()).into_iter().collect(),
        Ok(back) if step.starts_with('[') => items.iter().rev().nth(back.unsigned_abs() - 1).into_iter().collect(),
        _ => vec![&value[&inner.trim_matches(['\'', '"']).replace('\\', "")]],
    }
}

/// Whether an item passes a filter. One with no comparison asks only that its path leads somewhere.
fn passes(item: &Json, filter: &str) -> bool {
    /// Each sign, with the orderings that satisfy it. `<=` is before `<`, which would also match it.
    const OPERATORS: [(&str, &[Ordering]); 6] = [
        ("==", &[Equal]),
        ("!=", &[Less, Greater]),
        ("<=", &[Less, Equal]),
        (">=", &[Equal, Greater]),
        ("<", &[Less]),
        (">", &[Greater]),
    ];
    let comparison = OPERATORS.iter().find_map(|(sign, passing)| Some((passing, filter.split_once(sign)?)));
    let Some((passing, (path, wanted))) = comparison else { return first(item, filter).is_some() };
    let wanted = wanted.trim().trim_matches(['\'', '"']);
    let order = |value: &Json| match value {
        Json::Str(text) => Some(text.as_str().cmp(wanted)),
        Json::Int(_) | Json::Float(_) => value.to_string().parse::<f64>().ok()?.partial_cmp(&wanted.parse().ok()?),
        _ => Some(value.to_string().as_str().cmp(wanted)),
    };
    first(item, path).and_then(order).is_some_and(|order| passing.contains(&order))
}

#[cfg(test)]
mod tests {
    #[test]
    fn finds_the_first_value() {
        let root = r#"{"a.b": 1, "list": [{"type": "A", "n": 2}, {"type": "B", "n": 3}]}"#.parse().unwrap();
        for (path, wanted) in [
            (r".a\.b", Some(1)),
            (".list[1].n", Some(3)),
            (".list[-2].n", Some(2)),
            (".list[*].n", Some(2)),
            (r#".list[?(@.type=="B")].n"#, Some(3)),
            (".list[?(@.type != 'A')]['n']", Some(3)),
            (".list[?(@.n > 2)].n", Some(3)),
            (".list[-1:].n", Some(3)),
            (".list[:1].n", Some(2)),
            ("..n", Some(2)),
            (".list[3:].n", None),
            (".list[2].n", None),
            (".list[", None),
        ] {
            assert_eq!(super::first(&root, path).map(|found| found.int()), wanted, "{path}");
        }
    }
}
