//! The `json!` macro. Each use of it interns, sorts and indexes its keys once.

use std::sync::OnceLock;

use super::block::Unique;
use super::keys::{KeySet, Keys};
use super::{Json, Map, Name, Str};

/// Builds a JSON object from `"key": value` pairs. An entry whose value is null or `None` is left out.
#[macro_export]
macro_rules! json {
    () => {
        $crate::Json::Map($crate::Map::new())
    };
    ($($key:literal : $value:expr),+ $(,)?) => {
        $crate::Json::Map({
            static KEYS: $crate::LiteralKeys = $crate::LiteralKeys::new(&[$($key),+]);
            &KEYS
        }.with_values(&mut *::std::mem::ManuallyDrop::new([$($crate::Json::from($value)),+])))
    };
}

/// The keys of one use of [`json!`].
#[doc(hidden)]
pub struct LiteralKeys {
    written: &'static [&'static str],
    sorted: OnceLock<Sorted>,
}

struct Sorted {
    keys: KeySet,
    /// For each key, the place at which it is written.
    places: Vec<usize>,
}

impl LiteralKeys {
    pub const fn new(written: &'static [&'static str]) -> LiteralKeys {
        LiteralKeys { written, sorted: OnceLock::new() }
    }

    /// The values are in the order in which the keys are written. It leaves nulls in their places, which need no drop.
    pub fn with_values(&'static self, values: &mut [Json]) -> Map {
        let Sorted { keys, places } = self.sorted.get_or_init(|| self.sort());
        let mut map = Unique::with_keys(Keys::Lasting(keys), values.len());
        for (name, place) in keys.names().iter().zip(places) {
            match std::mem::take(&mut values[*place]) {
                Json::Null => _ = map.toggle(name),
                value => map.push(value),
            }
        }
        Map::of(map)
    }

    fn sort(&self) -> Sorted {
        let mut places = Vec::from_iter(0..self.written.len());
        places.sort_by_key(|place| self.written[*place]);
        let names: Vec<_> = places.iter().map(|place| Name::new(Str::new_static(self.written[*place]))).collect();
        assert!(names.windows(2).all(|pair| pair[0] != pair[1]), "a key is twice in {:?}", self.written);
        Sorted { keys: KeySet::new(names), places }
    }
}
