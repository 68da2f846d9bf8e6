//! Puts a value in the form in which Kubernetes would store it: checked against its shape, without unknown fields
//! and zero values, and with its defaults.
//!
//! The outcome for a struct depends on its content alone, so the map remembers it. Whatever two writes share, such as
//! the template of many pods, is therefore walked once.

use std::borrow::Cow;
use std::fmt::{self, Write};

use base64::Engine;

use super::{Field, SCHEMA, Shape, TypeId};
use crate::json::Name;
use crate::{Json, Map, Quantity, Str, Time};

/// One step of a path.
#[derive(Clone, Debug, PartialEq)]
pub enum Segment {
    Key(Str),
    Index(usize),
}

/// A place where a value does not fit its shape.
#[derive(Clone, Debug)]
pub struct ShapeError {
    pub path: Vec<Segment>,
    pub problem: String,
}

/// Such as `spec.containers[0].name`.
pub fn path_text(path: &[Segment]) -> String {
    path.iter().fold(String::new(), |mut text, segment| {
        let _ = match segment {
            Segment::Key(key) if text.is_empty() => write!(text, "{key}"),
            Segment::Key(key) => write!(text, ".{key}"),
            Segment::Index(index) => write!(text, "[{index}]"),
        };
        text
    })
}

impl fmt::Display for ShapeError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.path.is_empty() {
            f.write_str(&self.problem)
        } else {
            write!(f, "{}: {}", path_text(&self.path), self.problem)
        }
    }
}

impl Shape {
    /// The stored form of `value`. Whatever it shares with `stored` is known to be in that form, and is skipped.
    pub fn stored_form(&self, value: &Json, stored: &Json) -> Result<Json, ShapeError> {
        self.conform(value, stored, &mut Vec::new())
    }

    /// As [`Shape::stored_form`], noting the path of each unknown field that it drops.
    pub fn conform(&self, value: &Json, stored: &Json, unknown: &mut Vec<Vec<Segment>>) -> Result<Json, ShapeError> {
        Ok(self.conformed(value, stored, unknown)?.unwrap_or_else(|| value.clone()))
    }

    /// The same, or `None` for a value that is fine as it is.
    #[inline]
    pub fn conformed(
        &self,
        value: &Json,
        stored: &Json,
        unknown: &mut Vec<Vec<Segment>>,
    ) -> Result<Option<Json>, ShapeError> {
        Walk { unknown }.value(self, value, stored).map_err(|error| *error)
    }

    /// What Go reads a null or an absent value of this shape as. Null if that is nothing at all.
    pub fn zero(&self) -> Json {
        match self {
            Shape::Bool => false.into(),
            Shape::Int32 | Shape::Int64 | Shape::Float | Shape::IntOrString => 0.into(),
            Shape::String => "".into(),
            Shape::Quantity => "0".into(),
            Shape::Struct(_) => Map::new().into(),
            _ => Json::Null,
        }
    }

    /// Whether this is a struct that remembers being in its stored form.
    #[inline]
    fn knows(&self, value: &Json) -> bool {
        matches!((self, value), (Shape::Struct(id), Json::Map(map)) if map.is_stored_form_of(id.0))
    }

    /// Whether this is a scalar of this shape that has only one spelling, as most values are.
    #[inline]
    fn takes_as_it_is(&self, value: &Json) -> bool {
        match value {
            Json::Str(_) => matches!(self, Shape::String | Shape::IntOrString),
            Json::Bool(_) => matches!(self, Shape::Bool | Shape::SchemaOr(_)),
            Json::Int(number) if matches!(self, Shape::Int32 | Shape::IntOrString) => i32::try_from(*number).is_ok(),
            Json::Int(_) => matches!(self, Shape::Int64 | Shape::Float),
            Json::Float(_) => matches!(self, Shape::Float),
            Json::Null | Json::List(_) | Json::Map(_) => false,
        }
    }

    #[cold]
    fn mismatch(&self, value: &Json) -> Box<ShapeError> {
        let is_short = value.map().is_empty() && value.items().is_empty();
        let found = if is_short { value.to_string() } else { format!("an {}", value.type_name()) };
        Box::new(ShapeError {
            path: Vec::new(),
            problem: format!("expected {}, found {found:.80}", self.description()),
        })
    }

    fn description(&self) -> &'static str {
        match self {
            Shape::Any => "any value",
            Shape::Bool => "true or false",
            Shape::Int32 => "a 32-bit integer",
            Shape::Int64 => "an integer",
            Shape::Float => "a number",
            Shape::String => "a string",
            Shape::Bytes => "base64 text",
            Shape::Time | Shape::MicroTime => "a time such as 2025-01-01T00:00:00Z",
            Shape::Quantity => "a quantity such as 100m or 1Gi",
            Shape::IntOrString => "an integer or a string",
            Shape::List(_) => "a list",
            Shape::Map(_) | Shape::Struct(_) | Shape::SchemaOr(_) => "a map",
        }
    }

    /// The canonical text of a value that has several spellings, or `None` if it is not valid.
    fn canonical_text(&self, value: &Json) -> Option<Str> {
        match self {
            Shape::Time => Time::parse(value.as_str()?).map(Time::to_rfc3339),
            Shape::MicroTime => Time::parse(value.as_str()?).map(Time::to_rfc3339_micros),
            Shape::Bytes => {
                let base64 = base64::engine::general_purpose::STANDARD;
                Some(base64.encode(base64.decode(value.as_str()?.replace(['\r', '\n'], "")).ok()?).into())
            }
            _ => quantity(value).map(Quantity::to_str),
        }
    }
}

fn quantity(value: &Json) -> Option<Quantity> {
    match value {
        Json::Str(text) => Quantity::parse(text.trim()),
        Json::Int(_) | Json::Float(_) => Quantity::parse(&value.to_string()),
        _ => None,
    }
}

impl Field {
    /// Whether this value is stored as it is, as far as a glance can tell. For most values it can.
    #[inline]
    fn plainly_keeps(&self, value: &Json) -> bool {
        match (value, &self.shape) {
            (Json::Str(text), Shape::String) => !text.is_empty() || (self.always && self.default.is_null()),
            (Json::Str(text), Shape::Time) => Time::was_spelled_as(text),
            (Json::Int(number), Shape::Int32 | Shape::Int64) => (1..=i32::MAX.into()).contains(number),
            (Json::List(items), Shape::List(shape)) => !items.is_empty() && items.iter().all(|it| shape.knows(it)),
            (_, shape) => shape.knows(value),
        }
    }

    /// What a stored object has here if the client left it out, provided that it has anything.
    fn filling(&self) -> &Json {
        if self.default.is_set() || self.optional { &self.default } else { self.zero() }
    }

    /// The zero of its type, with the defaults that that has.
    pub(crate) fn zero(&self) -> &Json {
        self.zero.get_or_init(|| self.shape.stored_form(Json::null(), Json::null()).unwrap_or_default())
    }

    /// Whether this value is the same as none to Go, which then does not write it.
    #[inline]
    fn omits(&self, value: &Json) -> bool {
        let keeps_zero = || self.optional || matches!(self.shape, Shape::Struct(_) | Shape::IntOrString | Shape::Any);
        // Protobuf, in which objects are stored, cannot tell an empty list from none.
        value.is_zero()
            && (value.is_null()
                || matches!(self.shape, Shape::List(_))
                || (!keeps_zero() && (!self.always || self.default.is_set())))
    }
}

/// Each step gives `None` for a value that is fine as it is, so that it stays shared.
type Changed = Result<Option<Json>, Box<ShapeError>>;

struct Walk<'a> {
    unknown: &'a mut Vec<Vec<Segment>>,
}

impl Walk<'_> {
    /// Most values need no look inside.
    #[inline]
    fn value(&mut self, shape: &Shape, value: &Json, stored: &Json) -> Changed {
        if shape.knows(value) || value.is_same(stored) || shape.takes_as_it_is(value) {
            return Ok(None);
        }
        self.examine(shape, value, stored)
    }

    #[inline(never)]
    fn examine(&mut self, shape: &Shape, value: &Json, stored: &Json) -> Changed {
        match (shape, value) {
            (Shape::Struct(id), Json::Map(map)) => self.remembered(*id, map, stored),
            (Shape::Any, _) | (Shape::SchemaOr(_), Json::List(_)) => Ok(None),
            // A null in a list or a map is the zero of its type, which may have defaults of its own.
            (_, Json::Null) => match shape.zero() {
                Json::Null => Ok(None),
                zero => Ok(Some(self.value(shape, &zero, Json::null())?.unwrap_or(zero))),
            },
            (Shape::Time | Shape::MicroTime | Shape::Bytes | Shape::Quantity, _) => {
                Ok(respelled(value, shape.canonical_text(value).ok_or_else(|| shape.mismatch(value))?))
            }
            (Shape::List(shape), Json::List(_)) => self.list(shape, value, stored),
            (Shape::Map(shape), Json::Map(map)) => self.map(shape, map, stored),
            (Shape::SchemaOr(_), Json::Map(_)) => self.value(&SCHEMA, value, stored),
            _ => Err(shape.mismatch(value)),
        }
    }

    /// Steps into a part. Paths are put together on the way out, as nearly every walk has none to report.
    #[inline]
    fn inside(&mut self, segment: impl Fn() -> Segment, shape: &Shape, value: &Json, stored: &Json) -> Changed {
        let known = self.unknown.len();
        let mut changed = self.value(shape, value, stored);
        if self.unknown.len() > known || changed.is_err() {
            let paths = self.unknown[known..].iter_mut().chain(changed.as_mut().err().map(|error| &mut error.path));
            paths.for_each(|path| path.insert(0, segment()));
        }
        changed
    }

    #[inline(never)]
    fn list(&mut self, shape: &Shape, list: &Json, stored: &Json) -> Changed {
        let mut changed = None;
        for (index, item) in list.items().iter().enumerate() {
            let stored = stored.items().get(index).unwrap_or(Json::null());
            if let Some(item) = self.inside(|| Segment::Index(index), shape, item, stored)? {
                changed.get_or_insert_with(|| list.clone()).items_mut()[index] = item;
            }
        }
        Ok(changed)
    }

    #[inline(never)]
    fn map(&mut self, shape: &Shape, map: &Map, stored: &Json) -> Changed {
        let mut changed = None;
        for (name, value) in map.entries().filter(|(_, value)| !shape.takes_as_it_is(value)) {
            // In a list of resources, amounts are rounded up to thousandths.
            let new = match quantity_in(shape, value) {
                Some(_) if Quantity::is_plainly_canonical(value.str()) => None,
                Some(amount) => respelled(value, amount.rounded_to_millis().to_str()),
                None => self.entry(name, shape, value, stored)?,
            };
            if let Some(new) = new {
                changed.get_or_insert_with(|| map.clone()).insert_named(name, new);
            }
        }
        Ok(changed.map(Json::Map))
    }

    /// Steps into an entry of a map or a struct, of which `stored` is the stored version.
    fn entry(&mut self, name: &Name, shape: &Shape, value: &Json, stored: &Json) -> Changed {
        let stored = stored.map().get_named(name).unwrap_or(Json::null());
        self.inside(|| Segment::Key(name.text().clone()), shape, value, stored)
    }

    /// Walks a struct, unless the map knows what would come of that.
    #[inline(never)]
    fn remembered(&mut self, id: TypeId, map: &Map, stored: &Json) -> Changed {
        if let Some(known) = map.stored_form(id.0) {
            return Ok(Some(known.into()));
        }
        let unknown_before = self.unknown.len();
        let changed = self.structure(id, map, stored)?;
        changed.as_ref().map_or(map, Json::map).note_stored_form_of(id.0);
        // Whoever sends unknown fields again must be told of them again.
        if let Some(changed) = changed.as_ref().filter(|_| self.unknown.len() == unknown_before) {
            map.note_stored_form(id.0, changed.map());
        }
        Ok(changed)
    }

    /// Drops what is unknown or omitted, adds what Go always writes, and then runs the type's defaulter.
    fn structure(&mut self, id: TypeId, map: &Map, stored: &Json) -> Changed {
        let of = id.get();
        let mut changed = Cow::Borrowed(map);
        let mut missing = of.filled;
        let mut has_unknown = false;
        for (name, value) in map.entries() {
            let Some((position, field)) = of.field(name) else {
                self.unknown.push(vec![Segment::Key(name.text().clone())]);
                has_unknown = true;
                continue;
            };
            let bit = 1 << position;
            if field.plainly_keeps(value) || self.field(field, missing & bit != 0, value, stored, &mut changed)? {
                missing &= !bit;
            }
        }
        // All at once, as a client may send any number of them.
        if has_unknown {
            changed.to_mut().retain(|key, _| of.fields.contains_key(key));
        }
        while missing != 0 {
            let field = &of.fields[missing.trailing_zeros() as usize];
            missing &= missing - 1;
            changed.to_mut().insert_named(&field.name, field.filling().clone());
        }
        let is_as_stored =
            |name| changed.get_named(name).zip(stored.map().get_named(name)).is_some_and(|(new, old)| new.is_same(old));
        let defaulter = of.defaulter.filter(|_| !of.defaulted_field.as_ref().is_some_and(is_as_stored));
        if let (None, Cow::Borrowed(_)) = (defaulter, &changed) {
            return Ok(None);
        }
        let mut changed = Json::Map(changed.into_owned());
        defaulter.inspect(|set_defaults| set_defaults(&mut changed));
        // Two empty maps are never the very same, as they have no storage.
        let is_unchanged = changed.map().is_same(map) || (changed.is_zero() && map.is_empty());
        Ok((!is_unchanged).then_some(changed))
    }

    /// Puts one field of a struct in its stored form, and says whether it stays. One that `is_filled` is always stored.
    #[inline(never)]
    fn field(
        &mut self,
        field: &Field,
        is_filled: bool,
        value: &Json,
        stored: &Json,
        changed: &mut Cow<Map>,
    ) -> Result<bool, Box<ShapeError>> {
        let is_final = field.shape.takes_as_it_is(value) || value.is_null();
        let new = if is_final { None } else { self.entry(&field.name, &field.shape, value, stored)? };
        // What would only be filled in again as it is need not be taken out.
        let stays = !field.omits(new.as_ref().unwrap_or(value)) || (is_filled && is_final && value == field.filling());
        match new {
            _ if !stays => drop(changed.to_mut().remove(field.name.as_str())),
            Some(new) => changed.to_mut().insert_named(&field.name, new),
            None => {}
        }
        Ok(stays)
    }
}

fn quantity_in(shape: &Shape, value: &Json) -> Option<Quantity> {
    if matches!(shape, Shape::Quantity) { quantity(value) } else { None }
}

fn respelled(value: &Json, canonical: Str) -> Option<Json> {
    (value.as_str() != Some(&canonical)).then(|| canonical.into())
}

#[cfg(test)]
mod tests {
    use super::Shape;
    use crate::{Json, json};

    /// The same value with nothing in common, and so with nothing remembered.
    fn afresh(value: &Json) -> Json {
        value.to_string().parse().unwrap()
    }

    #[test]
    fn a_shared_map_is_walked_once_for_each_type_and_gives_what_a_fresh_one_does() {
        let body = json! { "spec": json! { "containers": [json! { "image": "web:1", "name": "web" }] } };
        let _sent_again_by = body.clone();
        let pod = Shape::named("core.v1.Pod");
        let first = pod.stored_form(&body, Json::null()).unwrap();
        assert!(first != body && first.is_same(&pod.stored_form(&body, Json::null()).unwrap()));
        for shape in [pod, Shape::named("core.v1.PodTemplateSpec")] {
            for value in [&body, &first] {
                let [shared, fresh] = [value, &afresh(value)].map(|it| shape.stored_form(it, Json::null()).unwrap());
                assert_eq!(shared, fresh);
            }
        }
    }

    #[test]
    fn an_unknown_field_is_reported_each_time_that_it_is_sent() {
        let body = json! { "spec": json! { "containers": [json! { "colour": "red", "name": "web" }] } };
        for sent in [body.clone(), body] {
            let mut unknown = Vec::new();
            Shape::named("core.v1.Pod").conform(&sent, Json::null(), &mut unknown).unwrap();
            assert_eq!(Vec::from_iter(unknown.iter().map(|it| super::path_text(it))), ["spec.containers[0].colour"]);
        }
    }
}
