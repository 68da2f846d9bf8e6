//! Sets of paths into an object, in the form that `managedFields` stores them.

use crate::{Json, Map, Str, format_str};

/// The step that makes a node with children a member too.
const ITSELF: &str = ".";

/// A tree of steps: `f:name` into a map, `k:{"name":"a"}` into a keyed list, `v:"a"` into a set.
///
/// A node is a member if it is `{}` or has the step `.`. Null is the empty set. Results share what they do not change.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct FieldSet(Json);

/// The step into a field of a map.
pub(super) fn field_step(name: &str) -> Str {
    format_str!("f:{name}")
}

impl FieldSet {
    /// The set of the empty path.
    pub(super) fn leaf() -> FieldSet {
        FieldSet(Map::new().into())
    }

    /// A set from its children. Empty ones are dropped, so that equal sets have one form.
    pub(super) fn node(is_member: bool, children: impl IntoIterator<Item = (Str, FieldSet)>) -> FieldSet {
        let mut map: Map =
            children.into_iter().filter(|(_, it)| !it.is_empty()).map(|(step, it)| (step, it.0)).collect();
        if is_member && !map.is_empty() {
            map.insert(ITSELF, Map::new());
        }
        FieldSet(if is_member || !map.is_empty() { map.into() } else { Json::Null })
    }

    /// The `fieldsV1` of a stored entry.
    pub(super) fn stored(json: &Json) -> FieldSet {
        FieldSet(if json.is_zero() { Json::Null } else { json.clone() })
    }

    /// A client's `fieldsV1`, with each step spelled as it is here. `None` if it is not a set of paths.
    pub(super) fn parse(json: &Json) -> Option<FieldSet> {
        let Json::Map(map) = json else { return None };
        let child = |(step, child): (&Str, &Json)| {
            let step = match step.split_once(':')? {
                ("f" | "i", _) => step.clone(),
                // Steps are compared as text, so the JSON in them must have one spelling.
                (kind @ ("k" | "v"), value) => format_str!("{kind}:{}", value.parse::<Json>().ok()?),
                _ => return None,
            };
            Some((step, FieldSet::parse(child)?))
        };
        let children: Option<Vec<_>> = map.iter().filter(|(step, _)| *step != ITSELF).map(child).collect();
        Some(FieldSet::node(map.is_empty() || map.contains_key(ITSELF), children?))
    }

    pub(super) fn to_json(&self) -> Json {
        self.0.map().into()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_null()
    }

    /// Whether the path to this node is in the set, as opposed to only paths through it.
    pub(super) fn is_member(&self) -> bool {
        matches!(&self.0, Json::Map(map) if map.is_empty() || map.contains_key(ITSELF))
    }

    /// The paths that start with `step`, without it.
    pub(super) fn child(&self, step: &str) -> FieldSet {
        FieldSet(self.0[step].clone())
    }

    pub(super) fn children(&self) -> impl Iterator<Item = (Str, FieldSet)> {
        self.0.map().iter().filter(|(step, _)| *step != ITSELF).map(|(step, it)| (step.clone(), FieldSet(it.clone())))
    }

    pub(super) fn union(&self, other: &FieldSet) -> FieldSet {
        if self.is_empty() || other.is_empty() {
            return if self.is_empty() { other.clone() } else { self.clone() };
        }
        // Where both have a step, the joined child comes later and takes the place of the first.
        let joined = other.children().map(|(step, child)| (step.clone(), self.child(&step).union(&child)));
        FieldSet::node(self.is_member() || other.is_member(), self.children().chain(joined))
    }

    /// By halves, as to add one set after another would copy the sum each time.
    pub(super) fn union_of(sets: &[&FieldSet]) -> FieldSet {
        match sets {
            [] => FieldSet::default(),
            [only] => FieldSet::clone(only),
            _ => {
                let (left, right) = sets.split_at(sets.len() / 2);
                FieldSet::union_of(left).union(&FieldSet::union_of(right))
            }
        }
    }

    pub(super) fn without(&self, other: &FieldSet) -> FieldSet {
        if self.is_empty() || other.is_empty() {
            return self.clone();
        }
        let rest = self.children().map(|(step, child)| (step.clone(), child.without(&other.child(&step))));
        FieldSet::node(self.is_member() && !other.is_member(), rest)
    }

    pub(super) fn intersection(&self, other: &FieldSet) -> FieldSet {
        if other.is_empty() {
            return FieldSet::default();
        }
        let shared = self.children().map(|(step, child)| (step.clone(), child.intersection(&other.child(&step))));
        FieldSet::node(self.is_member() && other.is_member(), shared)
    }

    /// Each member as people write it: `.spec.containers[name="app"].image`.
    pub(super) fn paths(&self) -> Vec<String> {
        let below = self.children().flat_map(|(step, child)| {
            let step = step_text(&step);
            child.paths().into_iter().map(move |rest| format!("{step}{rest}"))
        });
        self.is_member().then(String::new).into_iter().chain(below).collect()
    }
}

/// One step as a message shows it.
pub(super) fn step_text(step: &str) -> String {
    match step.split_once(':').unwrap_or_default() {
        ("f", name) => format!(".{name}"),
        ("v", value) => format!("[={value}]"),
        ("k", keys) => {
            let keys = keys.parse::<Json>().unwrap_or_default();
            let each: Vec<_> = keys.map().iter().map(|(key, value)| format!("{key}={value}")).collect();
            format!("[{}]", each.join(","))
        }
        (_, index) => format!("[{index}]"),
    }
}
