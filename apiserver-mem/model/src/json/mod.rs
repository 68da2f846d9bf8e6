//! JSON values that share their unchanged parts.

mod entries;
mod map;
mod serde;

use std::hash::{Hash, Hasher};
use std::ops::{Index, IndexMut};
use std::sync::Arc;

pub use map::Map;

use crate::{Str, Time};

/// A JSON value. Cloning is a reference count, and a change copies only the path down to it.
///
/// Reading follows Go: whatever is absent or of another type reads as its zero value.
#[derive(Clone, Default)]
pub enum Json {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(Str),
    List(Arc<Vec<Json>>),
    Map(Map),
}

static NULL: Json = Json::Null;
static EMPTY: Map = Map::new();

/// Builds a JSON object from `"key": value` pairs. An entry whose value is null or `None` is left out.
#[macro_export]
macro_rules! json {
    ($($key:literal : $value:expr),* $(,)?) => {
        $crate::Json::Map($crate::Map::without_nulls([
            $(($crate::Str::new_static($key), $crate::Json::from($value))),*
        ]))
    };
}

impl Json {
    pub fn null() -> &'static Json {
        &NULL
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Json::Null)
    }

    pub fn is_set(&self) -> bool {
        !self.is_null()
    }

    /// Whether Go's `omitempty` would leave this out.
    pub fn is_zero(&self) -> bool {
        match self {
            Json::Null => true,
            Json::Bool(value) => !value,
            Json::Int(value) => *value == 0,
            Json::Float(value) => *value == 0.0,
            Json::Str(value) => value.is_empty(),
            Json::List(items) => items.is_empty(),
            Json::Map(map) => map.is_empty(),
        }
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Json::Bool(true))
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Json::Str(text) = self { Some(text) } else { None }
    }

    pub fn as_int(&self) -> Option<i64> {
        if let Json::Int(number) = self { Some(*number) } else { None }
    }

    pub fn str(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    /// The string, sharing its storage.
    pub fn to_str(&self) -> Str {
        if let Json::Str(text) = self { text.clone() } else { Str::default() }
    }

    pub fn int(&self) -> i64 {
        self.as_int().unwrap_or_default()
    }

    pub fn items(&self) -> &[Json] {
        if let Json::List(items) = self { items } else { &[] }
    }

    #[inline]
    pub fn map(&self) -> &Map {
        if let Json::Map(map) = self { map } else { &EMPTY }
    }

    /// The value at a path such as `spec.nodeName`.
    pub fn at(&self, path: &str) -> &Json {
        // For paths this short, `split` spends more on setting out than on searching.
        match path.bytes().position(|byte| byte == b'.') {
            Some(dot) => self.map().get(&path[..dot]).map_or(&NULL, |inner| inner.at(&path[dot + 1..])),
            None => &self[path],
        }
    }

    pub fn at_mut(&mut self, path: &str) -> &mut Json {
        path.split('.').fold(self, |value, key| &mut value[key])
    }

    /// The items, after making this a list if it was anything else.
    pub fn items_mut(&mut self) -> &mut Vec<Json> {
        if !matches!(self, Json::List(_)) {
            *self = Json::List(Arc::default());
        }
        let Json::List(items) = self else { unreachable!("it was just made a list") };
        Arc::make_mut(items)
    }

    /// The entries, after making this an object if it was anything else.
    pub fn map_mut(&mut self) -> &mut Map {
        if !matches!(self, Json::Map(_)) {
            *self = Json::Map(Map::new());
        }
        let Json::Map(map) = self else { unreachable!("it was just made an object") };
        map
    }

    /// Sets a field, or removes it if the value is null. Nothing is copied if the field has that value already.
    pub fn set(&mut self, key: &'static str, value: impl Into<Json>) {
        match value.into() {
            value if value == self[key] => {}
            Json::Null => drop(self.map_mut().remove(key)),
            value => self.map_mut().insert(Str::new_static(key), value),
        }
    }

    pub fn set_default(&mut self, key: &'static str, value: impl Into<Json>) {
        if self[key].is_null() {
            self.set(key, value);
        }
    }

    /// Appends to the list in a field.
    pub fn push(&mut self, key: &'static str, item: Json) {
        self.set(key, Json::from_iter(self[key].items().iter().cloned().chain([item])));
    }

    pub fn with(mut self, key: &'static str, value: impl Into<Json>) -> Json {
        self.set(key, value);
        self
    }

    /// Whether both are the very same list or object in memory, which proves them equal without a look inside.
    pub fn is_same(&self, other: &Json) -> bool {
        match (self, other) {
            (Json::List(left), Json::List(right)) => Arc::ptr_eq(left, right),
            (Json::Map(left), Json::Map(right)) => left.is_same(right),
            _ => false,
        }
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Json::Null => "null",
            Json::Bool(_) => "boolean",
            Json::Int(_) => "integer",
            Json::Float(_) => "number",
            Json::Str(_) => "string",
            Json::List(_) => "array",
            Json::Map(_) => "object",
        }
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Json) -> bool {
        match (self, other) {
            (Json::Null, Json::Null) => true,
            (Json::Bool(left), Json::Bool(right)) => left == right,
            (Json::Int(left), Json::Int(right)) => left == right,
            (Json::Float(left), Json::Float(right)) => left.to_bits() == right.to_bits(),
            (Json::Str(left), Json::Str(right)) => left == right,
            (Json::List(left), Json::List(right)) => Arc::ptr_eq(left, right) || left == right,
            (Json::Map(left), Json::Map(right)) => left == right,
            _ => false,
        }
    }
}

impl Eq for Json {}

impl Hash for Json {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Json::Null => state.write_u8(2),
            Json::Bool(value) => value.hash(state),
            Json::Int(value) => value.hash(state),
            Json::Float(value) => value.to_bits().hash(state),
            Json::Str(value) => value.hash(state),
            Json::List(items) => items.hash(state),
            Json::Map(map) => map.hash(state),
        }
    }
}

impl Index<&str> for Json {
    type Output = Json;

    #[inline]
    fn index(&self, key: &str) -> &Json {
        self.map().get(key).unwrap_or(&NULL)
    }
}

impl IndexMut<&str> for Json {
    fn index_mut(&mut self, key: &str) -> &mut Json {
        self.map_mut().slot(key)
    }
}

macro_rules! conversions {
    ($($value:ident: $from:ty => $json:expr,)*) => {
        $(impl From<$from> for Json {
            fn from($value: $from) -> Json {
                $json
            }
        })*
    };
}

conversions! {
    value: bool => Json::Bool(value),
    value: i32 => Json::Int(value.into()),
    value: i64 => Json::Int(value),
    value: usize => Json::Int(value as i64),
    value: &str => Json::Str(value.into()),
    value: String => Json::Str(value.into()),
    value: Str => Json::Str(value),
    value: &Str => Json::Str(value.clone()),
    value: Time => Json::Str(value.to_rfc3339()),
    value: Map => Json::Map(value),
    value: &Map => Json::Map(value.clone()),
    value: &Json => value.clone(),
    value: Vec<Json> => Json::List(Arc::new(value)),
}

impl<T: Into<Json>> From<Option<T>> for Json {
    fn from(value: Option<T>) -> Json {
        value.map_or(Json::Null, Into::into)
    }
}

impl<T: Into<Json>, const N: usize> From<[T; N]> for Json {
    fn from(items: [T; N]) -> Json {
        items.into_iter().collect()
    }
}

impl<T: Into<Json>> FromIterator<T> for Json {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Json {
        Json::List(Arc::new(items.into_iter().map(Into::into).collect()))
    }
}
