//! Puts a value in the form in which Kubernetes would store it: checked against its shape, without unknown fields
//! and zero values, and with its defaults.

use std::fmt::{self, Write};

use base64::Engine;

use super::{Field, SCHEMA, Shape, Type};
use crate::{Json, Map, Quantity, Str, Time, format_str};

#[derive(Clone, Debug, PartialEq)]
pub enum Segment {
    Key(Str),
    Index(usize),
}

/// A place where a value does not fit its shape.
#[derive(Clone, Debug)]
pub struct Misfit {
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

impl fmt::Display for Misfit {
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
    pub fn stored_form(&self, value: &Json, stored: &Json) -> Result<Json, Misfit> {
        self.conform(value, stored, &mut Vec::new())
    }

    /// As [`Shape::stored_form`], noting the path of each unknown field that it drops.
    pub fn conform(&self, value: &Json, stored: &Json, unknown: &mut Vec<Vec<Segment>>) -> Result<Json, Misfit> {
        Ok(Walk { unknown }.value(self, value, stored)?.unwrap_or_else(|| value.clone()))
    }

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
            _ => quantity(value).map(|amount| format_str!("{amount}")),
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
    /// Whether this value is the same as none to Go, which then does not write it.
    fn omits(&self, value: &Json) -> bool {
        let keeps_zero = self.optional || matches!(self.shape, Shape::Struct(_) | Shape::IntOrString | Shape::Any);
        value.is_null() || (value.is_zero() && !keeps_zero && (!self.always || self.default.is_set()))
    }
}

/// Each step gives `None` for a value that is fine as it is, so that it stays shared.
type Changed = Result<Option<Json>, Misfit>;

struct Walk<'a> {
    unknown: &'a mut Vec<Vec<Segment>>,
}

impl Walk<'_> {
    fn value(&mut self, shape: &Shape, value: &Json, stored: &Json) -> Changed {
        let misfit = || {
            let found = if value.map().is_empty() && value.items().is_empty() {
                value.to_string()
            } else {
                format!("an {}", value.type_name())
            };
            Misfit { path: Vec::new(), problem: format!("expected {}, found {found:.80}", shape.description()) }
        };
        match (shape, value) {
            _ if value.is_same(stored) => Ok(None),
            (Shape::Any, _)
            | (Shape::SchemaOr(_), Json::List(_))
            | (Shape::Bool | Shape::SchemaOr(_), Json::Bool(_))
            | (Shape::Int64, Json::Int(_))
            | (Shape::Float, Json::Int(_) | Json::Float(_))
            | (Shape::String | Shape::IntOrString, Json::Str(_)) => Ok(None),
            (Shape::Int32 | Shape::IntOrString, Json::Int(number)) if i32::try_from(*number).is_ok() => Ok(None),
            (_, Json::Null) => match shape.zero() {
                Json::Null => Ok(None),
                zero => Ok(Some(self.value(shape, &zero, Json::null())?.unwrap_or(zero))),
            },
            (Shape::Time | Shape::MicroTime | Shape::Bytes | Shape::Quantity, _) => {
                Ok(respelled(value, shape.canonical_text(value).ok_or_else(misfit)?))
            }
            (Shape::List(shape), Json::List(_)) => self.list(shape, value, stored),
            (Shape::Map(shape), Json::Map(map)) => self.map(shape, map, stored),
            // Such as the spec that every pod of a set shares with its template.
            (Shape::Struct(id), Json::Map(map)) if map.is_stored_form_of(id.0) => Ok(None),
            (Shape::Struct(id), Json::Map(map)) => {
                let changed = self.structure(id.get(), map, stored)?;
                changed.as_ref().map_or(map, Json::map).note_stored_form_of(id.0);
                Ok(changed)
            }
            (Shape::SchemaOr(_), Json::Map(_)) => self.value(&SCHEMA, value, stored),
            _ => Err(misfit()),
        }
    }

    /// Steps into a part. Paths are put together on the way out, as nearly every walk has none to report.
    fn inside(&mut self, segment: impl Fn() -> Segment, shape: &Shape, value: &Json, stored: &Json) -> Changed {
        let known = self.unknown.len();
        let changed = self.value(shape, value, stored);
        self.unknown[known..].iter_mut().for_each(|path| path.insert(0, segment()));
        changed.map_err(|mut misfit| {
            misfit.path.insert(0, segment());
            misfit
        })
    }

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

    fn map(&mut self, shape: &Shape, map: &Map, stored: &Json) -> Changed {
        let mut changed = map.clone();
        for (key, value) in map.iter() {
            // In a list of resources, amounts are rounded up to thousandths.
            let new = match quantity_in(shape, value) {
                Some(amount) => respelled(value, format_str!("{}", amount.rounded_to_millis())),
                None => self.inside(|| Segment::Key(key.clone()), shape, value, &stored[key])?,
            };
            if let Some(new) = new {
                changed.insert(key.clone(), new);
            }
        }
        Ok((!map.is_empty() && !changed.is_same(map)).then(|| changed.into()))
    }

    fn structure(&mut self, of: &Type, map: &Map, stored: &Json) -> Changed {
        let mut changed = map.clone();
        let mut has_unknown = false;
        for (key, value) in map.iter() {
            let Some(field) = of.fields.get(key.as_str()) else {
                self.unknown.push(vec![Segment::Key(key.clone())]);
                has_unknown = true;
                continue;
            };
            let segment = || Segment::Key(key.clone());
            let new = if value.is_null() { None } else { self.inside(segment, &field.shape, value, &stored[key])? };
            if field.omits(new.as_ref().unwrap_or(value)) {
                changed.remove(key);
            } else if let Some(new) = new {
                changed.insert(key.clone(), new);
            }
        }
        if has_unknown {
            changed.retain(|key, _| of.fields.contains_key(key));
        }
        for (name, field) in of.filled.iter().filter_map(|index| of.fields.get_index(*index)) {
            // An object's own metadata is not part of its body.
            if !(changed.contains_key(name) || (*name == "metadata" && of.fields.contains_key("kind"))) {
                let zero = if field.optional { None } else { self.value(&field.shape, Json::null(), Json::null())? };
                let value = if field.default.is_set() { field.default.clone() } else { zero.unwrap_or_default() };
                changed.insert(Str::new_static(name), value);
            }
        }
        let mut changed = Json::Map(changed);
        if let Some(set_defaults) = of.defaulter {
            set_defaults(&mut changed);
        }
        let is_unchanged = changed.map().is_same(map) || (changed.is_zero() && map.is_empty());
        Ok((!is_unchanged).then_some(changed))
    }
}

fn quantity_in(shape: &Shape, value: &Json) -> Option<Quantity> {
    if *shape == Shape::Quantity { quantity(value) } else { None }
}

fn respelled(value: &Json, canonical: Str) -> Option<Json> {
    (value.as_str() != Some(&canonical)).then(|| canonical.into())
}
