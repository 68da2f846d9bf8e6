//! The `json!` macro. Each use of it interns, sorts and indexes its keys once.

use std::mem::ManuallyDrop;
use std::sync::OnceLock;

use super::entries::Entries;
use super::key_index::KeyIndex;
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
        }.with_values([$($crate::Json::from($value)),+]))
    };
}

/// The keys of one use of [`json!`].
#[doc(hidden)]
pub struct LiteralKeys {
    written: &'static [&'static str],
    sorted: OnceLock<Sorted>,
}

struct Sorted {
    /// Each with its place among the keys as they are written.
    names: Vec<(Name, usize)>,
    /// For a map that has them all.
    index: KeyIndex,
}

impl LiteralKeys {
    pub const fn new(written: &'static [&'static str]) -> LiteralKeys {
        LiteralKeys { written, sorted: OnceLock::new() }
    }

    #[inline]
    pub fn with_values<const N: usize>(&self, values: [Json; N]) -> Map {
        // Each value that is not null is taken out, which leaves nothing to drop.
        self.take_values(&mut *ManuallyDrop::new(values))
    }

    fn take_values(&self, values: &mut [Json]) -> Map {
        let Sorted { names, index } = self.sorted.get_or_init(|| self.sort());
        let has_nulls = values.iter().any(Json::is_null);
        let items = names.iter().map(|(name, place)| (name.clone(), std::mem::take(&mut values[*place])));
        if !has_nulls {
            return Map::of(Entries::indexed(items.collect(), *index));
        }
        let mut kept = Vec::with_capacity(names.len());
        kept.extend(items.filter(|(_, value)| value.is_set()));
        Map::of(Entries::new(kept))
    }

    fn sort(&self) -> Sorted {
        let mut names: Vec<_> = self.written.iter().map(|key| Name::new(Str::new_static(key))).zip(0..).collect();
        names.sort_by(|left, right| left.0.order(&right.0));
        assert!(names.windows(2).all(|pair| pair[0].0 != pair[1].0), "a key is twice in {:?}", self.written);
        Sorted { index: KeyIndex::of(names.iter().map(|(name, _)| name.bucket())), names }
    }
}
