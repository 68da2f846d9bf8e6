//! JSON values that share their unchanged parts.
//!
//! Built-in and custom kinds alike are held in this form, so it is made for what a cluster does most: reading a field
//! by a literal name, and copying the path down to a change. A value is two words, the names of built-in fields are
//! interned, maps share their indexed keys, and each keeps what has been worked out about it.

mod block;
mod entries;
mod facts;
mod key_index;
mod keys;
mod list;
mod literal;
mod map;
mod name;
mod raw_text;
mod serde;
#[cfg(test)]
mod tests;
mod text;

use std::hash::{Hash, Hasher};
use std::ops::{Index, IndexMut};
use std::{mem, ptr};

pub use facts::Summary;
pub use list::List;
pub use literal::LiteralKeys;
pub use map::Map;
pub(crate) use name::Name;
pub use raw_text::Str;
pub use text::same_text;

use self::block::Block;
use crate::Span;

/// A JSON value. Cloning is a reference count, and a change copies only the path down to it.
///
/// Reading follows Go: whatever is absent or of another type reads as its zero value.
#[derive(Default)]
pub enum Json {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(Str),
    List(List),
    Map(Map),
}

static NULL: Json = Json::Null;
static EMPTY: Map = Map::new();

impl Json {
    /// A null that can be lent for as long as anyone likes.
    #[inline]
    pub fn null() -> &'static Json {
        &NULL
    }

    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Json::Null)
    }

    #[inline]
    pub fn is_set(&self) -> bool {
        !self.is_null()
    }

    /// Whether Go's `omitempty` would leave this out.
    #[inline]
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

    /// The value, or null where `omitempty` would leave it out.
    #[inline]
    pub fn unless_zero(value: impl Into<Json>) -> Json {
        Some(value.into()).filter(|value| !value.is_zero()).unwrap_or_default()
    }

    #[inline]
    pub fn is_true(&self) -> bool {
        matches!(self, Json::Bool(true))
    }

    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        if let Json::Str(text) = self { Some(text) } else { None }
    }

    #[inline]
    pub fn as_int(&self) -> Option<i64> {
        if let Json::Int(number) = self { Some(*number) } else { None }
    }

    /// Empty for anything but a string.
    #[inline]
    pub fn str(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    /// As [`Json::str`], in the form that is the quickest to compare and to look up.
    #[inline]
    pub fn text(&self) -> &Str {
        if let Json::Str(text) = self { text } else { Str::empty() }
    }

    /// The string, sharing its storage.
    #[inline]
    pub fn to_str(&self) -> Str {
        self.text().clone()
    }

    /// Zero for anything but an integer.
    #[inline]
    pub fn int(&self) -> i64 {
        self.as_int().unwrap_or_default()
    }

    /// Empty for anything but a list.
    #[inline]
    pub fn items(&self) -> &[Json] {
        if let Json::List(items) = self { items } else { &[] }
    }

    /// Empty for anything but an object.
    #[inline]
    pub fn map(&self) -> &Map {
        if let Json::Map(map) = self { map } else { &EMPTY }
    }

    /// The value at a path such as `spec.nodeName`. For a literal, the compiler knows whether it has several steps.
    #[inline]
    pub fn at(&self, path: &str) -> &Json {
        if path.bytes().any(|byte| byte == b'.') { self.at_steps(path) } else { self.field(path) }
    }

    fn at_steps(&self, path: &str) -> &Json {
        // For paths this short, `split` spends more on setting out than on searching.
        match path.bytes().position(|byte| byte == b'.') {
            _ if self.map().is_empty() => &NULL,
            Some(dot) => self.field(&path[..dot]).at_steps(&path[dot + 1..]),
            None => self.field(path),
        }
    }

    /// As indexing, in a form that is not copied into each caller.
    #[inline(never)]
    fn field(&self, key: &str) -> &Json {
        &self[key]
    }

    /// As [`Json::at`], for a path that has been taken apart beforehand.
    #[inline]
    pub(crate) fn at_names(&self, path: &[Name]) -> &Json {
        path.iter().fold(self, |value, name| value.map().get_named(name).unwrap_or(&NULL))
    }

    /// The place at a path. Whatever is on the way and is not an object becomes one.
    pub fn at_mut(&mut self, path: &str) -> &mut Json {
        path.split('.').fold(self, |value, key| &mut value[key])
    }

    /// The items, after making this a list if it was anything else.
    pub fn items_mut(&mut self) -> &mut List {
        if !matches!(self, Json::List(_)) {
            *self = Json::List(List::default());
        }
        let Json::List(items) = self else { unreachable!("it was just made a list") };
        items
    }

    /// The entries, after making this an object if it was anything else.
    #[inline]
    pub fn map_mut(&mut self) -> &mut Map {
        if !matches!(self, Json::Map(_)) {
            *self = Json::Map(Map::new());
        }
        let Json::Map(map) = self else { unreachable!("it was just made an object") };
        map
    }

    /// Sets a field, or removes it if the value is null. Nothing is copied if the field has that value already.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn set(&mut self, key: &'static str, value: impl Into<Json>) {
        let value = value.into();
        if value != self[key] {
            self.replace(key, value);
        }
    }

    fn replace(&mut self, key: &'static str, value: Json) {
        match value {
            Json::Null => drop(self.map_mut().remove(key)),
            value => *self.map_mut().slot(key) = value,
        }
    }

    /// Sets a field that is absent or null.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn set_default(&mut self, key: &'static str, value: impl Into<Json>) {
        if self[key].is_null()
            && let value = value.into()
            && value.is_set()
        {
            self.replace(key, value);
        }
    }

    /// Appends to the list in a field.
    pub fn push(&mut self, key: &'static str, item: Json) {
        self.replace(key, Json::from_iter(self[key].items().iter().cloned().chain([item])));
    }

    /// As [`Json::set`], on a value that is being built.
    pub fn with(mut self, key: &'static str, value: impl Into<Json>) -> Json {
        self.set(key, value);
        self
    }

    /// Whether both are the very same list or object in memory, which proves them equal without a look inside.
    #[inline]
    pub fn is_same(&self, other: &Json) -> bool {
        match (self, other) {
            (Json::List(left), Json::List(right)) => left.is_same(right),
            (Json::Map(left), Json::Map(right)) => left.is_same(right),
            _ => false,
        }
    }

    /// Where it begins, if it points at anything. To tell that reads nothing there.
    #[inline]
    pub fn span(&self) -> Span {
        let span = match self {
            Json::Str(text) => Some(text.span()),
            Json::List(items) => items.block().map(Block::span),
            Json::Map(map) => map.block().map(Block::span),
            _ => None,
        };
        span.unwrap_or(Span::of(self).first(1))
    }

    /// The values that would be let go if this one were.
    #[inline]
    pub(crate) fn own_parts(&self) -> &[Json] {
        let parts = match self {
            Json::List(items) => items.block().filter(|it| it.is_unique()).map(Block::values),
            Json::Map(map) => map.block().filter(|it| it.is_unique()).map(Block::values),
            _ => None,
        };
        parts.unwrap_or_default()
    }

    /// As JSON Schema names it.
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

impl Clone for Json {
    /// To count a holder and copy the two words is less work than to put a clone together from its parts.
    #[expect(unsafe_code, reason = "the compiler does not see that a clone has the very same bytes")]
    #[inline]
    fn clone(&self) -> Json {
        match self {
            Json::Str(text) => mem::forget(text.clone()),
            Json::List(items) => mem::forget(items.clone()),
            Json::Map(map) => mem::forget(map.clone()),
            Json::Null | Json::Bool(_) | Json::Int(_) | Json::Float(_) => {}
        }
        // SAFETY: the copy takes the place of that clone.
        unsafe { ptr::read(self) }
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Json) -> bool {
        match (self, other) {
            (Json::Null, Json::Null) => true,
            (Json::Bool(left), Json::Bool(right)) => left == right,
            (Json::Int(left), Json::Int(right)) => left == right,
            // By their bits, so that equality agrees with the hash.
            (Json::Float(left), Json::Float(right)) => left.to_bits() == right.to_bits(),
            (Json::Str(left), Json::Str(right)) => left == right,
            (Json::List(left), Json::List(right)) => left.is_same(right) || **left == **right,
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

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn index(&self, key: &str) -> &Json {
        self.map().get(key).unwrap_or(&NULL)
    }
}

impl IndexMut<&str> for Json {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn index_mut(&mut self, key: &str) -> &mut Json {
        self.map_mut().slot(key)
    }
}

macro_rules! conversions {
    ($($value:ident: $from:ty => $json:expr,)*) => {
        $(impl From<$from> for Json {
            #[inline]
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
    value: Map => Json::Map(value),
    value: &Map => Json::Map(value.clone()),
    value: &Json => value.clone(),
    value: Vec<Json> => Json::from_iter(value),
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
        Json::List(items.into_iter().map(Into::into).collect())
    }
}
