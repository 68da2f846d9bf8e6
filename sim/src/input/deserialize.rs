//! From nodes to typed values, with each error at the node that caused it.

use std::fmt::Display;

use serde::de::value::{MapAccessDeserializer, SeqDeserializer};
use serde::de::{self, Deserializer, Expected, IntoDeserializer, Unexpected, Visitor};
use towtank_apiserver::Json;

use super::{Node, Value};
use crate::error::Error;
use crate::text::shortened;

impl de::Error for Error {
    fn custom<T: Display>(message: T) -> Error {
        Error::new(message.to_string())
    }

    fn invalid_type(found: Unexpected, expected: &dyn Expected) -> Error {
        let (found, is_scalar) = match found {
            Unexpected::Unit => ("nothing".into(), false),
            Unexpected::Seq => ("a list".into(), false),
            Unexpected::Map => ("a map".into(), false),
            scalar => (shortened(scalar, 80), true),
        };
        let expected = expected.to_string();
        let expected = match expected.as_str() {
            "a sequence" => "a list",
            "u16" | "u32" | "u64" | "usize" => "a whole number that is not negative or huge",
            "a nonzero u16" | "a nonzero u32" | "a nonzero u64" | "a nonzero usize" => "a whole number above zero",
            "i32" | "i64" => "a whole number that is not huge",
            name if name.starts_with("struct ") => "a map",
            words => words,
        };
        let error = Error::new(format!("expected {expected}, found {found}"));
        if is_scalar && expected == "a string" { error.help("put it in quotes") } else { error }
    }

    fn invalid_value(found: Unexpected, expected: &dyn Expected) -> Error {
        Error::invalid_type(found, expected)
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Error {
        Error::unknown("key", key, known)
    }

    fn unknown_variant(word: &str, known: &'static [&'static str]) -> Error {
        Error::unknown("word", word, known)
    }

    fn missing_field(key: &'static str) -> Error {
        Error::new(format!("the key `{key}` is missing"))
    }

    fn duplicate_field(key: &'static str) -> Error {
        Error::new(format!("the key `{key}` is given twice")).about(key)
    }
}

impl Node {
    pub(crate) fn deserialize<T: de::DeserializeOwned>(&self) -> Result<T, Error> {
        T::deserialize(self).map_err(|error| error.within(self))
    }

    fn access(&self) -> Entries<'_> {
        Entries { rest: self.entries().iter(), value: self }
    }
}

/// The entries of a map. An error is placed here, since a type may reject a value after it has been read.
struct Entries<'a> {
    rest: std::slice::Iter<'a, (Node, Node)>,
    value: &'a Node,
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Error;

    fn next_key_seed<K: de::DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Error> {
        let Some((key, value)) = self.rest.next() else { return Ok(None) };
        self.value = value;
        seed.deserialize(key).map(Some).map_err(|error| error.at(key))
    }

    fn next_value_seed<V: de::DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        seed.deserialize(self.value).map_err(|error| error.within(self.value))
    }
}

impl<'de> IntoDeserializer<'de, Error> for &Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for &Node {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let visited = match &self.value {
            Value::List(items) => visitor.visit_seq(SeqDeserializer::new(items.iter())),
            Value::Map(_) => visitor.visit_map(self.access()),
            Value::Scalar(Json::Bool(value)) => visitor.visit_bool(*value),
            Value::Scalar(Json::Int(value)) => visitor.visit_i64(*value),
            Value::Scalar(Json::Float(value)) => visitor.visit_f64(*value),
            Value::Scalar(Json::Str(value)) => visitor.visit_str(value),
            Value::Scalar(_) => visitor.visit_unit(),
        };
        visited.map_err(|error: Error| error.within(self))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    /// A key with nothing after it is an empty list.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.is_null() {
            visitor.visit_seq(SeqDeserializer::new(self.items().iter()))
        } else {
            self.deserialize_any(visitor)
        }
    }

    /// Left to itself, serde would fill a struct from a list, by position.
    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        match &self.value {
            Value::List(_) => Err(self.error("expected a map, found a list")),
            _ if self.is_null() => visitor.visit_map(self.access()).map_err(|error| error.at(self)),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, words: &[&str], visitor: V) -> Result<V::Value, Error> {
        match &self.value {
            Value::Scalar(Json::Str(word)) => visitor.visit_enum(word.as_str().into_deserializer()),
            Value::Map(entries) if entries.len() == 1 => visitor.visit_enum(MapAccessDeserializer::new(self.access())),
            _ => Err(self.error(format!("expected one of: {}", words.join(", ")))),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct newtype_struct tuple
        tuple_struct map identifier ignored_any
    }
}
