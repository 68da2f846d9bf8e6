//! A structural schema, read in place from the definition, and the pruning and defaulting that it calls for.

use crate::schema::{METADATA, Segment};
use crate::{Json, MOST_BODY_BYTES, Map, Str};

pub const EMBEDDED: &str = "x-kubernetes-embedded-resource";
pub const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
pub const KEEPS_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
pub const LIST_KEYS: &str = "x-kubernetes-list-map-keys";
pub const LIST_TYPE: &str = "x-kubernetes-list-type";
pub const MAP_TYPE: &str = "x-kubernetes-map-type";
pub const RULES: &str = "x-kubernetes-validations";

/// The schema of one place in an object.
#[derive(Clone, Copy)]
pub struct Schema<'a>(pub &'a Json);

impl<'a> Schema<'a> {
    /// Says nothing about its value.
    pub fn unknown() -> Schema<'a> {
        Schema(Json::null())
    }

    fn part(value: &'a Json) -> Option<Schema<'a>> {
        matches!(value, Json::Map(_)).then_some(Schema(value))
    }

    pub fn json_type(self) -> &'a str {
        self.0["type"].str()
    }

    pub fn format(self) -> &'a str {
        self.0["format"].str()
    }

    pub fn default(self) -> &'a Json {
        &self.0["default"]
    }

    /// The schema of a field that this one declares by name.
    pub fn property(self, name: &str) -> Option<Schema<'a>> {
        Schema::part(&self.0["properties"][name])
    }

    pub fn has_properties(self) -> bool {
        !self.0["properties"].is_zero()
    }

    /// The schema of the values of a map, whose keys are the user's.
    pub fn additional(self) -> Option<Schema<'a>> {
        Schema::part(&self.0["additionalProperties"])
    }

    /// The schema of what an object has under `name`.
    pub fn field(self, name: &str) -> Option<Schema<'a>> {
        self.property(name).or_else(|| self.additional())
    }

    pub fn items(self) -> Option<Schema<'a>> {
        Schema::part(&self.0["items"])
    }

    /// Whether the value has an apiVersion, a kind and metadata, whatever the schema lists.
    pub fn is_resource(self) -> bool {
        self.0[EMBEDDED].is_true()
    }

    pub fn is_int_or_string(self) -> bool {
        self.0[INT_OR_STRING].is_true()
    }

    /// Whether fields that the schema does not declare are spared from pruning.
    pub fn keeps_unknown(self) -> bool {
        self.0[KEEPS_UNKNOWN].is_true()
    }

    /// Whether a manager owns the value as a whole.
    pub fn is_atomic_map(self) -> bool {
        self.0[MAP_TYPE].str() == "atomic"
    }

    /// The fields that tell a list's items apart; none in a set. `None` for any other list.
    pub fn list_keys(self) -> Option<Vec<&'a str>> {
        matches!(self.0[LIST_TYPE].str(), "map" | "set")
            .then(|| self.0[LIST_KEYS].items().iter().map(Json::str).collect())
    }

    /// Whether there is a CEL rule here or anywhere below.
    pub(super) fn has_rules(self) -> bool {
        let properties = self.0["properties"].map().iter().map(|(_, property)| Schema(property));
        self.0[RULES].is_set() || properties.chain(self.items()).chain(self.additional()).any(Schema::has_rules)
    }

    /// `value` without unknown fields and nulls that are not allowed.
    pub fn prune(self, value: &Json, unknown: &mut Vec<Vec<Segment>>) -> Json {
        Walk { bytes_left: None, unknown }.value(self, value, false)
    }

    /// `value`, pruned and with its defaults; `None` if those are more than a request could hold. Defaults within
    /// the items of defaults multiply, so a small schema can ask for any amount.
    pub fn complete(self, value: &Json, unknown: &mut Vec<Vec<Segment>>) -> Option<Json> {
        let mut walk = Walk { bytes_left: Some(MOST_BODY_BYTES), unknown };
        let completed = walk.value(self, value, false);
        walk.bytes_left.map(|_| completed)
    }
}

/// About how long a value is as text.
fn length(value: &Json) -> usize {
    let entries = value.map().iter().map(|(key, value)| key.len() + length(value));
    2 + value.str().len() + entries.chain(value.items().iter().map(length)).sum::<usize>()
}

/// One pass over a value, which prunes it and may add its defaults.
struct Walk<'a> {
    /// How many more bytes of defaults may be added. With `None`, none are.
    bytes_left: Option<usize>,
    /// The path of each field that has been pruned.
    unknown: &'a mut Vec<Vec<Segment>>,
}

impl Walk<'_> {
    /// What does not change stays shared. The items of a list that keeps unknown fields keep theirs.
    fn value(&mut self, schema: Schema, value: &Json, keeps_unknown: bool) -> Json {
        let keeps_unknown = keeps_unknown || schema.keeps_unknown();
        let conformed = match value {
            // A null that is not allowed counts as absent. The default then gets the defaults within it.
            Json::Null if !schema.0["nullable"].is_true() && self.takes_default("", schema) => {
                return self.value(schema, schema.default(), keeps_unknown);
            }
            Json::Map(map) => self.map(schema, map, keeps_unknown).into(),
            Json::List(items) => {
                let schema = schema.items().unwrap_or(Schema::unknown());
                let item =
                    |(index, item)| self.inside(Segment::Index(index), |it| it.value(schema, item, keeps_unknown));
                items.iter().enumerate().map(item).collect()
            }
            _ => return value.clone(),
        };
        if conformed == *value { value.clone() } else { conformed }
    }

    /// Whether there is a default for the field `name` and room for it, which this takes.
    fn takes_default(&mut self, name: &str, schema: Schema) -> bool {
        schema.default().is_set() && {
            self.bytes_left = self.bytes_left.and_then(|left| left.checked_sub(name.len() + length(schema.default())));
            self.bytes_left.is_some()
        }
    }

    /// Steps into a part. Paths are put together on the way out, as nearly every walk has none to report.
    fn inside(&mut self, segment: Segment, walk: impl FnOnce(&mut Self) -> Json) -> Json {
        let known = self.unknown.len();
        let value = walk(self);
        self.unknown[known..].iter_mut().for_each(|path| path.insert(0, segment.clone()));
        value
    }

    fn map(&mut self, schema: Schema, map: &Map, keeps_unknown: bool) -> Map {
        let absent = schema.0["properties"].map().iter().filter(|(name, _)| !map.contains_key(name));
        let absent = absent.filter(|(name, property)| self.takes_default(name, Schema(property)));
        let defaults: Vec<(&Str, &Json)> = absent.map(|(name, property)| (name, &property["default"])).collect();
        let entry = |(name, value): (&Str, &Json)| {
            let segment = Segment::Key(name.clone());
            let value = match (name.as_str(), schema.field(name)) {
                ("apiVersion" | "kind", _) if schema.is_resource() => value.clone(),
                // Metadata that does not fit is left as it is, for validation to report.
                ("metadata", _) if schema.is_resource() => self
                    .inside(segment, |it| METADATA.conform(value, Json::null(), it.unknown).unwrap_or(value.clone())),
                (_, Some(field)) => {
                    let value = self.inside(segment, |walk| walk.value(field, value, false));
                    Some(value).filter(|value| value.is_set() || field.0["nullable"].is_true())?
                }
                _ if keeps_unknown => value.clone(),
                _ if schema.0["additionalProperties"].is_set() => {
                    self.inside(segment, |walk| walk.value(Schema::unknown(), value, false))
                }
                _ => {
                    self.unknown.push(vec![segment]);
                    return None;
                }
            };
            Some((name.clone(), value))
        };
        map.iter().chain(defaults).filter_map(entry).collect()
    }
}
