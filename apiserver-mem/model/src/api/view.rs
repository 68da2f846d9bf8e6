//! How views are declared.

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use crate::{Json, Kind, Map, Object, Selector, Time};

/// What a shared object can be seen as: itself, or an object of a known kind.
pub trait Handle: Clone + From<Arc<Object>> + 'static {
    /// Unlike `from`, this leaves the reference count alone, and each change to that stalls the processor.
    fn of(object: &Arc<Object>) -> &Self;
}

impl Handle for Arc<Object> {
    #[inline]
    fn of(object: &Arc<Object>) -> &Self {
        object
    }
}

/// A shared object that is known to be of one kind.
pub trait Typed: Handle + Deref<Target = Object> {
    const KIND: Kind;

    fn shared(&self) -> &Arc<Object>;
}

/// A type that a field can be read as.
pub trait Field<'a> {
    fn read(value: &'a Json) -> Self;
}

macro_rules! fields {
    ($($type:ty = $read:expr;)*) => {
        $(impl<'a> Field<'a> for $type {
            #[inline]
            fn read(value: &'a Json) -> Self {
                $read(value)
            }
        })*
    };
}

fields! {
    &'a Json = std::convert::identity;
    &'a str = Json::str;
    &'a Map = Json::map;
    &'a [Json] = Json::items;
    i64 = Json::int;
    bool = Json::is_true;
    Time = |value: &Json| Time::parse(value.str()).unwrap_or_default();
    Selector = Selector::from_json;
}

impl<'a, T: Field<'a>> Field<'a> for Option<T> {
    fn read(value: &'a Json) -> Self {
        value.is_set().then(|| T::read(value))
    }
}

/// The items of a list.
#[derive(Clone)]
pub struct Items<'a, T>(std::slice::Iter<'a, Json>, PhantomData<T>);

impl<'a, T> Field<'a> for Items<'a, T> {
    fn read(value: &'a Json) -> Self {
        Items(value.items().iter(), PhantomData)
    }
}

impl<'a, T: Field<'a>> Iterator for Items<'a, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.0.next().map(T::read)
    }
}

/// A count, or a percentage of some total.
#[derive(Clone, Copy)]
pub struct IntOrPercent<'a>(&'a Json);

impl<'a> Field<'a> for IntOrPercent<'a> {
    fn read(value: &'a Json) -> Self {
        IntOrPercent(value)
    }
}

impl IntOrPercent<'_> {
    /// `None` for a percentage.
    pub fn as_count(self) -> Option<i64> {
        self.0.as_int()
    }

    /// How many of `total` this stands for. Which way to round is each field's own rule.
    pub fn rounded_down(self, total: i64) -> i64 {
        self.hundredths_of(total) / 100
    }

    pub fn rounded_up(self, total: i64) -> i64 {
        (self.hundredths_of(total) + 99) / 100
    }

    /// In hundredths, so that both ways of rounding start from an exact number.
    fn hundredths_of(self, total: i64) -> i64 {
        let percent = self.0.str().strip_suffix('%').and_then(|number| number.parse::<i32>().ok());
        percent.map_or(self.0.int() * 100, |percent| i64::from(percent) * total)
    }
}

/// Declares views: `Name = "type in the schema" { method: Type = "field" / "inner field", }`.
macro_rules! views {
    ($($view:ident = $schema:literal { $($method:ident: $type:ty = $first:literal $(/ $rest:literal)*,)* })*) => {
        $(
            #[derive(Clone, Copy)]
            pub struct $view<'a>(pub &'a $crate::Json);

            impl<'a> $crate::api::Field<'a> for $view<'a> {
                #[inline]
                fn read(value: &'a $crate::Json) -> Self {
                    $view(value)
                }
            }

            impl<'a> $view<'a> {
                $(#[inline]
                pub fn $method(self) -> $type {
                    $crate::api::Field::read(&self.0[$first]$([$rest])*)
                })*
            }
        )*

        #[cfg(test)]
        pub(super) const VIEWS: &[(&str, &[&str])] = &[$(($schema, &[$(concat!($first $(, ".", $rest)*)),*])),*];
    };
}

/// Declares kinds: `Name = KIND { field: View, }`.
macro_rules! objects {
    ($($name:ident = $kind:ident { $($field:ident: $type:ty,)* })*) => {
        $(
            #[derive(Clone, Debug, ref_cast::RefCast)]
            #[repr(transparent)]
            pub struct $name(std::sync::Arc<$crate::Object>);

            impl $crate::api::Handle for $name {
                #[inline]
                fn of(object: &std::sync::Arc<$crate::Object>) -> &$name {
                    ref_cast::RefCast::ref_cast(object)
                }
            }

            impl $crate::api::Typed for $name {
                const KIND: $crate::Kind = $crate::Kind::$kind;

                fn shared(&self) -> &std::sync::Arc<$crate::Object> {
                    &self.0
                }
            }

            impl From<std::sync::Arc<$crate::Object>> for $name {
                fn from(object: std::sync::Arc<$crate::Object>) -> $name {
                    $name(object)
                }
            }

            impl std::ops::Deref for $name {
                type Target = $crate::Object;

                #[inline]
                fn deref(&self) -> &$crate::Object {
                    &self.0
                }
            }

            impl $name {
                $(#[inline]
                pub fn $field(&self) -> $type {
                    $crate::api::Field::read(&self.0.body[stringify!($field)])
                })*
            }
        )*
    };
}

pub(super) use {objects, views};
