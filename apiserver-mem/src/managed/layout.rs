//! How a value divides into parts that managers can own, whether a Go type or a CRD's schema describes it.

use super::field_set::field_step;
use crate::custom::Schema;
use crate::schema::{Field, METADATA, Shape};
use crate::{Json, Map, Resource, Str, format_str};

/// What is known of the type at one place in an object.
#[derive(Clone, Copy)]
pub(crate) enum Layout<'a> {
    /// A shape, and the field that has it.
    BuiltIn(&'a Shape, Option<&'static Field>),
    Custom(Schema<'a>),
    /// Nothing is known: maps divide by key, and lists do not divide.
    Deduced,
}

/// One part of a map or a list.
pub(super) struct Part<'a, 'v> {
    /// What leads to it in a set of fields.
    pub(super) step: Str,
    pub(super) value: &'v Json,
    pub(super) layout: Layout<'a>,
    /// A field that its type declares, as opposed to an entry whose key is the user's.
    pub(super) is_declared: bool,
}

impl<'a> Layout<'a> {
    /// The layout of a whole object.
    pub(crate) fn of(resource: &'a Resource) -> Layout<'a> {
        resource.custom.as_ref().map_or(Layout::BuiltIn(&resource.shape, None), |it| Layout::Custom(it.schema()))
    }

    /// The layout of a field that the type names.
    fn declared(self, name: &str) -> Option<Layout<'a>> {
        match self {
            Layout::BuiltIn(shape, _) => shape.field(name).map(|field| Layout::BuiltIn(&field.shape, Some(field))),
            Layout::Custom(schema) if schema.is_resource() && name == "metadata" => {
                Some(Layout::BuiltIn(&METADATA, None))
            }
            Layout::Custom(schema) if schema.is_resource() && matches!(name, "apiVersion" | "kind") => {
                Some(Layout::BuiltIn(&Shape::String, None))
            }
            Layout::Custom(schema) => schema.property(name).map(Layout::Custom),
            Layout::Deduced => None,
        }
    }

    /// What a map holds under keys that it does not declare, if it may have any.
    fn undeclared(self) -> Option<Layout<'a>> {
        match self {
            Layout::BuiltIn(Shape::Map(values), _) => Some(Layout::BuiltIn(values, None)),
            Layout::BuiltIn(Shape::Struct(_), _) => None,
            Layout::Custom(schema) if schema.additional().is_some() => schema.additional().map(Layout::Custom),
            Layout::Custom(schema) if !schema.keeps_unknown() && schema.has_properties() => None,
            _ => Some(Layout::Deduced),
        }
    }

    /// Whether a map of this type may have the key.
    pub(super) fn admits(self, name: &str) -> bool {
        self.declared(name).or(self.undeclared()).is_some()
    }

    pub(super) fn field(self, name: &str) -> Layout<'a> {
        self.declared(name).or(self.undeclared()).unwrap_or(Layout::Deduced)
    }

    pub(super) fn item(self) -> Layout<'a> {
        match self {
            Layout::BuiltIn(shape, _) => Layout::BuiltIn(shape.item_shape(), None),
            Layout::Custom(schema) => schema.items().map_or(Layout::Deduced, Layout::Custom),
            Layout::Deduced => self,
        }
    }

    /// The fields that tell a list's items apart; none in a set. `None` for a list that is owned as a whole.
    pub(super) fn keys(self) -> Option<Vec<&'a str>> {
        match self {
            Layout::BuiltIn(_, field) => Some(field?.list_keys?.split_terminator(',').collect()),
            Layout::Custom(schema) => schema.list_keys(),
            Layout::Deduced => None,
        }
    }

    /// What an item's key counts as when it is left out.
    fn default_of(self, name: &str) -> Json {
        // Its name may be left out, and yet has a default.
        let is_reference =
            matches!(self, Layout::BuiltIn(Shape::Struct(id), _) if id.get().name == "core.v1.LocalObjectReference");
        match self.declared(name) {
            Some(Layout::BuiltIn(_, Some(field)))
                if field.default.is_null() && (field.always && !field.optional || is_reference) =>
            {
                field.shape.zero()
            }
            Some(Layout::BuiltIn(_, Some(field))) => field.default.clone(),
            Some(Layout::Custom(schema)) => schema.default().clone(),
            _ => Json::Null,
        }
    }

    fn is_atomic_map(self) -> bool {
        match self {
            // What a field says comes before what its type says.
            Layout::BuiltIn(_, Some(Field { is_atomic: Some(is_atomic), .. })) => *is_atomic,
            Layout::BuiltIn(Shape::Struct(id), _) => id.get().is_atomic,
            Layout::BuiltIn(shape, _) => matches!(shape, Shape::SchemaOr(_) | Shape::Any),
            Layout::Custom(schema) => schema.is_atomic_map(),
            Layout::Deduced => false,
        }
    }

    /// What is expected here, if `value` is not of that sort at all.
    pub(super) fn mismatch(self, value: &Json) -> Option<&'a str> {
        let wanted = match self {
            Layout::BuiltIn(shape, _) => shape.json_type(),
            Layout::Custom(schema) => schema.json_type(),
            Layout::Deduced => "",
        };
        let is_number = matches!(value, Json::Int(_) | Json::Float(_)) && matches!(wanted, "integer" | "number");
        (!wanted.is_empty() && value.is_set() && wanted != value.type_name() && !is_number).then_some(wanted)
    }

    /// The parts of `value` in order, or `None` if it is owned as a whole.
    pub(super) fn divide<'v>(self, value: &'v Json) -> Option<Vec<Part<'a, 'v>>> {
        match value {
            Json::Map(map) if !self.is_atomic_map() => {
                let part = |(name, value): (&Str, &'v Json)| {
                    let is_declared = self.declared(name).is_some();
                    Part { step: field_step(name), value, layout: self.field(name), is_declared }
                };
                Some(map.iter().map(part).collect())
            }
            Json::List(items) => {
                let keys = self.keys()?;
                let layout = self.item();
                let part = |value| Part { step: layout.item_step(value, &keys), value, layout, is_declared: false };
                Some(items.iter().map(part).collect())
            }
            _ => None,
        }
    }

    /// The step that tells an item from the others of its list.
    fn item_step(self, item: &Json, keys: &[&str]) -> Str {
        if keys.is_empty() {
            return format_str!("v:{item}");
        }
        // A port that leaves out its protocol must be the same item as the stored one that has `TCP`.
        let value = |key: &str| if item[key].is_set() { item[key].clone() } else { self.default_of(key) };
        let identity: Map = keys.iter().map(|key| (*key, value(key))).filter(|(_, value)| value.is_set()).collect();
        format_str!("k:{}", Json::Map(identity))
    }
}

/// A value of the same sort as `like`, made of these parts.
pub(super) fn assemble(like: &Json, parts: impl Iterator<Item = (Str, Json)>) -> Json {
    match like {
        Json::Map(_) => Json::Map(parts.map(|(step, value)| (Str::new(&step["f:".len()..]), value)).collect()),
        _ => parts.map(|(_, value)| value).collect(),
    }
}
