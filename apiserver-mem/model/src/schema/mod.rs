//! The fields of every built-in type: what each holds, when it is left out, and how its lists merge.
//!
//! `types.txt` has a line per type and an indented line per field: `name shape protobuf-number flags...`.

mod conform;

use std::sync::{LazyLock, OnceLock};

pub use conform::{Segment, ShapeError, path_text};

use crate::defaults::{self, Defaulter};
use crate::json::Name;
use crate::{Json, Table};

/// What a field holds.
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

/// What may stand in place of a schema.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Alternative {
    Schemas,
    Bool,
    Names,
}

/// The place of a struct in `types.txt`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TypeId(usize);

/// A struct of Kubernetes' API.
pub struct Type {
    pub name: &'static str,
    pub fields: Table<&'static str, Field>,
    /// Whether a manager owns a value of this type as a whole.
    pub is_atomic: bool,
    /// For the number of each interned name, the position of the field that has it, or one beyond them all.
    positions: Vec<u8>,
    /// By its position, a bit for each field that a stored object has even when the client left it out.
    filled: u64,
    defaulter: Option<Defaulter>,
    /// The one field that the defaulter reads and changes, if it has only one.
    defaulted_field: Option<Name>,
}

/// A field of a struct, with all that Go's tags and Kubernetes' markers say of it.
pub struct Field {
    name: Name,
    pub shape: Shape,
    /// A pointer in Go, so that a zero differs from an absence.
    pub optional: bool,
    /// Written even when it is zero.
    pub always: bool,
    /// In a strategic merge the list merges by this key; by value if the key is empty.
    pub merge_key: Option<&'static str>,
    /// A union, whose other members `kubectl apply` clears.
    pub retain_keys: bool,
    /// A map that a strategic merge does not merge.
    pub is_replaced: bool,
    pub default: Json,
    zero: OnceLock<Json>,
    pub is_required: bool,
    /// For server-side apply, the fields that tell the items apart, with commas between; none in a set.
    pub list_keys: Option<&'static str>,
    /// Overrides what the type says.
    pub is_atomic: Option<bool>,
    /// The protobuf number, after those of the messages that the field is inlined from: `2.1`.
    pub number: &'static str,
}

/// All that is known of a custom resource without its definition.
const CUSTOM_RESOURCE: &str = "custom\n  metadata meta.v1.ObjectMeta 1\n";

pub static METADATA: LazyLock<Shape> = LazyLock::new(|| Shape::named("meta.v1.ObjectMeta"));
pub static SCHEMA: LazyLock<Shape> = LazyLock::new(|| Shape::named("apiextensions.v1.JSONSchemaProps"));

/// The lines of each type, and the type once it has been read from them. A run meets a tenth of the types.
static TYPES: LazyLock<Table<&'static str, (&'static str, OnceLock<Type>)>> = LazyLock::new(|| {
    let mut types = Table::default();
    let (_comment, built_in) = include_str!("types.txt").split_once('\n').unwrap_or_default();
    for mut rest in [built_in, CUSTOM_RESOURCE] {
        while !rest.is_empty() {
            // A type ends where a line is not indented.
            let end = rest.match_indices('\n').map(|(at, _)| at + 1).find(|next| !rest[*next..].starts_with(' '));
            let lines;
            (lines, rest) = rest.split_at(end.unwrap_or(rest.len()));
            types.insert(lines.split_ascii_whitespace().next().unwrap_or_default(), (lines, OnceLock::new()));
        }
    }
    types
});

fn read_field(line: &'static str) -> (&'static str, Field) {
    let mut words = line.split(' ');
    let name = words.next().unwrap_or_default();
    let shape = words.next().unwrap_or_default();
    let number = words.next().unwrap_or_default();
    let flag = |wanted| words.clone().find_map(|word: &'static str| word.strip_prefix(wanted));
    let field = Field {
        name: Name::new(name),
        shape: read_shape(shape.trim_start_matches('*')),
        optional: shape.starts_with('*'),
        always: flag("always").is_some(),
        merge_key: flag("merge="),
        retain_keys: flag("retain-keys").is_some(),
        is_replaced: flag("replaced").is_some(),
        default: flag("default=").and_then(|text| text.parse().ok()).unwrap_or_default(),
        zero: OnceLock::new(),
        is_required: flag("required").is_some(),
        list_keys: flag("keys=").or(flag("set")),
        is_atomic: flag("atomic").map(|_| true).or(flag("granular").map(|_| false)),
        number,
    };
    (name, field)
}

fn read_shape(text: &str) -> Shape {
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
        _ if text.starts_with("[]") => Shape::List(Box::new(read_shape(&text[2..]))),
        _ if text.starts_with("{}") => Shape::Map(Box::new(read_shape(&text[2..]))),
        _ => Shape::Struct(TypeId(TYPES.get_index_of(text).expect("the table lists every type that it uses"))),
    }
}

impl Type {
    fn read(lines: &'static str) -> Type {
        let mut lines = lines.lines();
        let heading = lines.next().unwrap_or_default();
        let (name, is_atomic) = heading.strip_suffix(" atomic").map_or((heading, false), |name| (name, true));
        let fields: Table<_, _> = lines.map(|line| read_field(line.trim_start())).collect();
        assert!(fields.len() <= u64::BITS as usize, "{name} has more fields than a set of them has bits");
        let mut positions = vec![u8::MAX; Name::count()];
        let mut filled = 0;
        for (position, (text, field)) in fields.iter().enumerate() {
            if let Some(number) = field.name.number() {
                positions[number] = position as u8;
            }
            // An object's own metadata is not part of its body.
            let is_own_metadata = *text == "metadata" && fields.contains_key("kind");
            let is_filled = (field.always || field.is_embedded() || field.default.is_set()) && !is_own_metadata;
            filled |= u64::from(is_filled) << position;
        }
        Type {
            name,
            fields,
            is_atomic,
            positions,
            filled,
            defaulter: defaults::of(name),
            defaulted_field: defaults::only_field_of(name).map(Name::new),
        }
    }

    /// The field of this name, and its position.
    #[inline]
    fn field(&self, name: &Name) -> Option<(usize, &Field)> {
        let position = usize::from(self.positions[name.number()?]);
        self.fields.get_index(position).map(|(_, field)| (position, field))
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
        let (lines, read) = &TYPES[self.0];
        read.get_or_init(|| Type::read(lines))
    }
}

impl Shape {
    /// The shape of a built-in type, such as `core.v1.Pod`.
    pub fn named(name: &str) -> Shape {
        read_shape(name)
    }

    /// `None` if this is not a struct, or has no such field.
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

    /// The shape of the items of a list.
    pub fn item_shape(&self) -> &Shape {
        if let Shape::List(items) = self { items } else { &Shape::Any }
    }
}

#[cfg(test)]
mod tests {
    use super::{Shape, TYPES, TypeId};

    #[test]
    fn every_type_can_be_read_and_finds_its_fields_by_their_names() {
        for of in (0..TYPES.len()).map(|index| TypeId(index).get()) {
            for (position, field) in of.fields.values().enumerate() {
                assert_eq!(of.field(&field.name).map(|(found, _)| found), Some(position), "{}", of.name);
            }
        }
    }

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
