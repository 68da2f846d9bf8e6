//! The JSONPath of printer columns: fields, indexes, wildcards and filters.

use crate::Json;

/// Filters may nest, but not without end.
const LONGEST: usize = 512;

/// The first value at a path such as `.status.conditions[?(@.type=="Ready")].status`.
pub(super) fn first<'a>(root: &'a Json, path: &str) -> Option<&'a Json> {
    let (mut found, mut rest) = (vec![root], Some(path.trim()).filter(|path| path.len() <= LONGEST)?);
    while !rest.is_empty() {
        let (step, after) = split_step(rest)?;
        found = found.into_iter().flat_map(|value| follow(value, step)).filter(|value| value.is_set()).collect();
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
            let starts_step = |(at, c): &(usize, char)| matches!(c, '.' | '[') && !path[..*at].ends_with('\\');
            path.char_indices().skip(1).find(starts_step).map_or(path.len(), |(at, _)| at)
        }
        _ => return None,
    };
    Some(path.split_at(end))
}

fn follow<'a>(value: &'a Json, step: &str) -> Vec<&'a Json> {
    let items = value.items();
    let inner = step.strip_prefix('.').unwrap_or_else(|| &step[1..step.len() - 1]);
    if let Some(filter) = inner.strip_prefix("?(@").and_then(|filter| filter.strip_suffix(')')) {
        return items.iter().filter(|item| passes(item, filter)).collect();
    }
    match inner.parse::<isize>() {
        _ if matches!(inner, "*" | ":") => items.iter().chain(value.map().iter().map(|(_, value)| value)).collect(),
        _ if inner.is_empty() => vec![value],
        Ok(index @ 0..) if step.starts_with('[') => items.get(index.unsigned_abs()).into_iter().collect(),
        Ok(back) if step.starts_with('[') => items.iter().rev().nth(back.unsigned_abs() - 1).into_iter().collect(),
        _ => vec![&value[&inner.trim_matches(['\'', '"']).replace('\\', "")]],
    }
}

fn passes(item: &Json, filter: &str) -> bool {
    let Some((operator, (path, wanted))) = ["==", "!="].iter().find_map(|it| Some((*it, filter.split_once(it)?)))
    else {
        return first(item, filter).is_some();
    };
    let text = |value: &Json| value.as_str().map_or_else(|| value.to_string(), String::from);
    first(item, path)
        .is_some_and(|value| (text(value) == wanted.trim().trim_matches(['\'', '"'])) == (operator == "=="))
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
            (".list[2].n", None),
            (".list[", None),
        ] {
            assert_eq!(super::first(&root, path).map(|found| found.int()), wanted, "{path}");
        }
    }
}
