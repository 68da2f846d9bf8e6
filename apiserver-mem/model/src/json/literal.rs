//! The `json!` macro. Each use of it interns, sorts and indexes its keys once.

use std::sync::OnceLock;

use super::entries::Entries;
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
        }.with_values(::std::vec![$($crate::Json::from($value)),+]))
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
    /// The pairs of values to exchange, to bring them from the order in which they are written into that of the keys.
    swaps: Vec<[usize; 2]>,
}

impl LiteralKeys {
    pub const fn new(written: &'static [&'static str]) -> LiteralKeys {
        LiteralKeys { written, sorted: OnceLock::new() }
    }

    /// The values are in the order in which the keys are written.
    pub fn with_values(&'static self, mut values: Vec<Json>) -> Map {
        let Sorted { keys, swaps } = self.sorted.get_or_init(|| self.sort());
        swaps.iter().for_each(|[left, right]| values.swap(*left, *right));
        let mut entries = Entries::new(Keys::Lasting(keys), values);
        while let Some(position) = entries.values().iter().rposition(Json::is_null) {
            entries.remove(position);
        }
        Map::of(entries)
    }

    fn sort(&self) -> Sorted {
        let mut texts = self.written.to_vec();
        let mut swaps = Vec::new();
        for place in 0..texts.len() {
            let least = (place..texts.len()).min_by_key(|other| texts[*other]).unwrap_or(place);
            texts.swap(place, least);
            swaps.extend((least != place).then_some([place, least]));
        }
        assert!(texts.windows(2).all(|pair| pair[0] != pair[1]), "a key is twice in {:?}", self.written);
        Sorted { keys: KeySet::new(texts.into_iter().map(|key| Name::new(Str::new_static(key))).collect()), swaps }
    }
}
