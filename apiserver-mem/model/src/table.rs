//! The hash tables of a run, which must not go by the order of their hashes.

use std::hash::Hash;

/// A hash map whose order depends only on the operations done to it.
pub type Table<K, V> = indexmap::IndexMap<K, V, rustc_hash::FxBuildHasher>;

/// A hash set whose order depends only on the operations done to it.
pub type Set<T> = indexmap::IndexSet<T, rustc_hash::FxBuildHasher>;

pub trait GetOrDefault<K, V> {
    /// As `entry(key.clone()).or_default()`, for a key that is mostly there. It is then not cloned, and in a table of
    /// one entry, as one of namespaces often is, not even hashed.
    fn get_or_default(&mut self, key: &K) -> &mut V;
}

impl<K: Clone + Eq + Hash, V: Default> GetOrDefault<K, V> for Table<K, V> {
    #[inline]
    fn get_or_default(&mut self, key: &K) -> &mut V {
        let index = self.get_index_of(key).unwrap_or_else(|| self.insert_full(key.clone(), V::default()).0);
        &mut self[index]
    }
}
