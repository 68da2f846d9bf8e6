//! The fields of every built-in type: what each holds, when it is left out, and how its lists merge.
//!
//! `types.txt` has a line per type and an indented line per field: `name shape protobuf-number flags...`.

mod conform;

use std::sync::LazyLock;

pub use conform::{Misfit, Segment, path_text};

use crate::defaults::{self, Defaulter};
use crate::{Json, Table};

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Any,
    Bool,
    Int32,
    Int64,
    Float,
    String,
    Bytes,
    Time,
    MicroTime,
    Quantity,
    IntOrString,
    List(Box<Shape>),
    Map(Box<Shape>),
    Struct(TypeId),
    /// In a CustomResourceDefinition, a schema or something else in its place.
    SchemaOr(Alternative),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Alternative {
    Schemas,
    Bool,
    Names,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TypeId(usize);

pub struct Type {
    pub name: &'static str,
    pub fields: Table<&'static str, Field>,
    /// Whether a manager owns a value of this type as a whole.
    pub is_atomic: bool,
    /// The positions of the fields that a stored object has even when the client left them out.
    filled: Vec<usize>,
    defaulter: Option<Defaulter>,
}

pub struct Field {
    pub shape: Shape,
    /// A pointer in Go, so that a zero differs from an absence.
    pub optional: bool,
    /// Written even when it is zero.
    pub always: bool,
    /// In a strategic merge the list merges by this key; by value if the key is empty.
    pub merge_key: Option<&'static str>,
    /// A union, whose other members `kubectl apply` clears.
    pub retain_keys: bool,
    pub default: Json,
    pub is_required: bool,
    /// For server-side apply, the fields that tell the items apart, with commas between; none in a set.
    pub list_keys: Option<&'static str>,
    /// Overrides what the type says.
    pub is_atomic: Option<bool>,
    /// The protobuf number, after those of the messages that the field is inlined from: `2.1`.
    pub number: &'static str,
}

/// All that is known of a custom resource without its definition.
const CUSTOM_RESOURCE: [&str; 2] = ["custom", "  metadata meta.v1.ObjectMeta 1"];

pub static METADATA: LazyLock<Shape> = LazyLock::new(|| Shape::named("meta.v1.ObjectMeta"));
pub static SCHEMA: LazyLock<Shape> = LazyLock::new(|| Shape::named("apiextensions.v1.JSONSchemaProps"));

static TYPES: LazyLock<Table<&'static str, Type>> = LazyLock::new(|| {
    let lines = || include_str!("types.txt").lines().skip(1).chain(CUSTOM_RESOURCE);
    let mut types: Table<_, _> = lines().filter(|line| !line.starts_with(' ')).map(Type::read).collect();
    let mut headings_passed = 0;
    for line in lines() {
        match line.strip_prefix("  ").map(|line| read_field(line, &types)) {
            Some((name, field)) => types[headings_passed - 1].add(name, field),
            None => headings_passed += 1,
        }
    }
    types
});

fn read_field(line: &'static str, types: &Table<&'static str, Type>) -> (&'static str, Field) {
    let mut words = line.split(' ');
    let name = words.next().unwrap_or_default();
    let shape = words.next().unwrap_or_default();
    let number = words.next().unwrap_or_default();
    let flag = |wanted| words.clone().find_map(|word: &'static str| word.strip_prefix(wanted));
    let field = Field {
        shape: read_shape(shape.trim_start_matches('*'), types),
        optional: shape.starts_with('*'),
        always: flag("always").is_some(),
        merge_key: flag("merge="),
        retain_keys: flag("retain-keys").is_some(),
        default: flag("default=").and_then(|text| text.parse().ok()).unwrap_or_default(),
        is_required: flag("required").is_some(),
        list_keys: flag("keys=").or(flag("set")),
        is_atomic: flag("atomic").map(|_| true).or(flag("granular").map(|_| false)),
        number,
    };
    (name, field)
}

fn read_shape(text: &str, types: &Table<&'static str, Type>) -> Shape {
    match text {
        "any" => Shape::Any,
        "bool" => Shape::Bool,
        "int32" => Shape::Int32,
        "int64" => Shape::Int64,
        "float" => Shape::Float,
        "string" => Shape::String,
        "bytes" => Shape::Bytes,
        "time" => Shape::Time,
        "microtime" => Shape::MicroTime,
        "quantity" => Shape::Quantity,
        "int-or-string" => Shape::IntOrString,
        "schema-or-list" => Shape::SchemaOr(Alternative::Schemas),
        "schema-or-bool" => Shape::SchemaOr(Alternative::Bool),
        "schema-or-names" => Shape::SchemaOr(Alternative::Names),
        _ if text.starts_with("[]") => Shape::List(Box::new(read_shape(&text[2..], types))),
        _ if text.starts_with("{}") => Shape::Map(Box::new(read_shape(&text[2..], types))),
        _ => Shape::Struct(TypeId(types.get_index_of(text).expect("the table lists every type that it uses"))),
    }
}

impl Type {
    fn read(heading: &'static str) -> (&'static str, Type) {
        let (name, is_atomic) = heading.strip_suffix(" atomic").map_or((heading, false), |name| (name, true));
        let defaulter = defaults::of(name);
        (name, Type { name, fields: Table::default(), is_atomic, filled: Vec::new(), defaulter })
    }

    fn add(&mut self, name: &'static str, field: Field) {
        if field.always || field.is_embedded() || field.default.is_set() {
            self.filled.push(self.fields.len());
        }
        self.fields.insert(name, field);
    }
}

impl Field {
    /// Go has no way to leave out a struct that is not behind a pointer.
    fn is_embedded(&self) -> bool {
        !self.optional && matches!(self.shape, Shape::Struct(_) | Shape::IntOrString | Shape::Quantity)
    }
}

impl TypeId {
    pub fn get(self) -> &'static Type {
        &TYPES[self.0]
    }
}

impl Shape {
    /// The shape of a built-in type, such as `core.v1.Pod`.
    pub fn named(name: &str) -> Shape {
        read_shape(name, &TYPES)
    }

    pub fn field(&self, name: &str) -> Option<&'static Field> {
        if let Shape::Struct(id) = self { id.get().fields.get(name) } else { None }
    }

    /// The shape of what is under `name` in a struct or a map.
    pub fn field_shape(&self, name: &str) -> &Shape {
        match self {
            Shape::Map(values) => values,
            _ => self.field(name).map_or(&Shape::Any, |field| &field.shape),
        }
    }

    /// The JSON type of such a value; empty if it may have several.
    pub fn json_type(&self) -> &'static str {
        match self {
            Shape::Bool => "boolean",
            Shape::Int32 | Shape::Int64 => "integer",
            Shape::Float => "number",
            Shape::String | Shape::Bytes | Shape::Time | Shape::MicroTime => "string",
            Shape::List(_) => "array",
            Shape::Map(_) | Shape::Struct(_) => "object",
            Shape::Any | Shape::Quantity | Shape::IntOrString | Shape::SchemaOr(_) => "",
        }
    }

    /// Go's zero value, with no defaults.
    pub fn blank(&self) -> Json {
        let Shape::Struct(id) = self else { return self.zero() };
        let written = id.get().fields.iter().filter(|(_, field)| field.always || field.is_embedded());
        Json::Map(written.map(|(name, it)| (*name, if it.optional { Json::Null } else { it.shape.blank() })).collect())
    }

    pub fn item_shape(&self) -> &Shape {
        if let Shape::List(items) = self { items } else { &Shape::Any }
    }
}

#[cfg(test)]
mod tests {
    use super::Shape;

    #[test]
    fn every_field_of_a_view_is_in_the_schema() {
        for (name, paths) in crate::api::VIEWS.concat() {
            for path in paths {
                let mut shape = &Shape::named(name);
                for step in path.split('.') {
                    shape = &shape.field(step).unwrap_or_else(|| panic!("{name} has no {path}")).shape;
                }
            }
        }
    }
}
