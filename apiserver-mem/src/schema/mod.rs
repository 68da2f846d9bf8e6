//! The fields of every built-in type: what each holds, when it is left out, and how its lists merge.
//!
//! `types.txt` has a line per type and an indented line per field: `name shape protobuf-number flags...`.

mod conform;

use std::sync::LazyLock;

pub use conform::{Misfit, Segment, path_text};

use crate::kinds::defaults::{self, Defaulter};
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
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TypeId(usize);

pub struct Type {
    pub name: &'static str,
    pub fields: Table<&'static str, Field>,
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
}

static TYPES: LazyLock<Table<&'static str, Type>> = LazyLock::new(|| {
    let lines = || include_str!("types.txt").lines().skip(1);
    let headings = lines().filter(|line| !line.starts_with(' ')).filter_map(|line| line.split(' ').next());
    let mut types: Table<_, _> = headings
        .map(|name| (name, Type { name, fields: Table::default(), filled: Vec::new(), defaulter: defaults::of(name) }))
        .collect();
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
    let (name, shape) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let flag = |wanted| words.clone().find_map(|word: &'static str| word.strip_prefix(wanted));
    let field = Field {
        shape: read_shape(shape.trim_start_matches('*'), types),
        optional: shape.starts_with('*'),
        always: flag("always").is_some(),
        merge_key: flag("merge="),
        retain_keys: flag("retain-keys").is_some(),
        default: flag("default=").and_then(|text| text.parse().ok()).unwrap_or_default(),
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
        _ if text.starts_with("[]") => Shape::List(Box::new(read_shape(&text[2..], types))),
        _ if text.starts_with("{}") => Shape::Map(Box::new(read_shape(&text[2..], types))),
        _ => Shape::Struct(TypeId(types.get_index_of(text).expect("the table lists every type that it uses"))),
    }
}

impl Type {
    fn add(&mut self, name: &'static str, field: Field) {
        // Go has no way to leave out a struct that is not behind a pointer.
        let is_embedded =
            !field.optional && matches!(field.shape, Shape::Struct(_) | Shape::IntOrString | Shape::Quantity);
        if field.always || is_embedded || field.default.is_set() {
            self.filled.push(self.fields.len());
        }
        self.fields.insert(name, field);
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

    pub fn item_shape(&self) -> &Shape {
        if let Shape::List(items) = self { items } else { &Shape::Any }
    }
}
