//! The table for what a cluster has many of and looks up at every write: its objects, by name or by UID.
//!
//! It keeps its order just as a [`Table`](crate::Table) does, but a lookup waits for memory twice where that may wait
//! five times. Its keys carry their hashes, its index has a part of each, and a small one has no index at all.

use std::hash::{BuildHasher, Hash};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxBuildHasher;

use crate::{Key, Span, Str, WatchId};

/// Up to so many entries are looked through.
const FEW: usize = 8;
/// An index of up to so many slots is mostly at hand.
const SMALL_INDEX: usize = 1024;
const VACANT: u32 = 0;

/// A key that has a hash at hand. Keys that are equal have the same, even if they are of two types.
pub trait QuickHash {
    fn quick_hash(&self) -> u32;
}

impl QuickHash for Str {
    #[inline]
    fn quick_hash(&self) -> u32 {
        self.carried_hash()
    }
}

impl QuickHash for str {
    #[inline]
    fn quick_hash(&self) -> u32 {
        Str::carried_hash_of(self)
    }
}

impl<T: AsRef<Key>> QuickHash for T {
    #[inline]
    fn quick_hash(&self) -> u32 {
        let Key { namespace, name } = self.as_ref();
        namespace.quick_hash().rotate_left(1) ^ name.quick_hash()
    }
}

/// For pairs that mostly differ in their names.
impl<T> QuickHash for (T, Str) {
    fn quick_hash(&self) -> u32 {
        self.1.quick_hash()
    }
}

impl<T: Hash> QuickHash for (Str, T, Str) {
    fn quick_hash(&self) -> u32 {
        FxBuildHasher.hash_one(self) as u32
    }
}

impl QuickHash for WatchId {
    #[inline]
    fn quick_hash(&self) -> u32 {
        (self.0 as u32).wrapping_mul(0x9e37_79b9)
    }
}

pub struct QuickTable<K, V> {
    entries: Vec<(K, V)>,
    /// Its length is a power of two, and at most half is in use. The low bits of a hash tell where to begin looking for
    /// its slot. That has the other bits of the hash, and in place of the low ones the position of the entry, plus one.
    index: Box<[u32]>,
    /// The position that was last found. Objects that came together are mostly changed together and in that order, so
    /// this and the next are tried before a large index.
    last_found: AtomicUsize,
}

impl<K, V> Default for QuickTable<K, V> {
    fn default() -> Self {
        QuickTable { entries: Vec::new(), index: Box::default(), last_found: AtomicUsize::new(0) }
    }
}

impl<K, V> QuickTable<K, V> {
    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline]
    pub fn entries(&self) -> &[(K, V)] {
        &self.entries
    }

    pub fn values(&self) -> impl ExactSizeIterator<Item = &V> {
        self.entries.iter().map(|(_, value)| value)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&K, &mut V)> {
        self.entries.iter_mut().map(|(key, value)| (&*key, value))
    }

    #[inline]
    fn low_bits(&self) -> u32 {
        (self.index.len() as u32).wrapping_sub(1)
    }

    /// The place in the index of the first slot for this hash that is wanted, or else of the vacant one after them all.
    #[inline]
    fn probe(&self, hash: u32, is_wanted: impl Fn(usize) -> bool) -> usize {
        let low = self.low_bits();
        let mut place = hash & low;
        loop {
            let slot = self.index[place as usize];
            if slot == VACANT || (slot ^ hash) & !low == 0 && is_wanted((slot & low) as usize - 1) {
                return place as usize;
            }
            place = (place + 1) & low;
        }
    }

    /// For a key that is about to be added. Its slot in the index is anywhere, and so is hardly ever at hand.
    #[inline]
    pub fn prefetch(&self, key: &K)
    where
        K: QuickHash,
    {
        self.index
            .get((key.quick_hash() & self.low_bits()) as usize)
            .inspect(|slot| Span::of(*slot).first(1).prefetch());
        self.entries.last().inspect(|last| Span::of(*last).first(2 * size_of::<(K, V)>()).prefetch());
    }

    /// The place of a key in the order of the table.
    #[inline]
    pub fn position<Q: QuickHash + ?Sized>(&self, key: &Q) -> Option<usize>
    where
        K: PartialEq<Q>,
    {
        if self.index.is_empty() {
            return self.entries.iter().position(|(own, _)| own == key);
        }
        let is_at = |position: usize| self.entries.get(position).is_some_and(|(own, _)| own == key);
        let look_up = || ((self.index[self.probe(key.quick_hash(), is_at)] & self.low_bits()) as usize).checked_sub(1);
        if self.index.len() <= SMALL_INDEX {
            return look_up();
        }
        let found = match self.last_found.load(Relaxed) {
            last if is_at(last) => last,
            last if is_at(last + 1) => last + 1,
            _ => look_up()?,
        };
        self.last_found.store(found, Relaxed);
        Some(found)
    }

    #[inline]
    pub fn get<Q: QuickHash + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: PartialEq<Q>,
    {
        self.position(key).map(|position| &self[position])
    }

    #[inline]
    pub fn get_mut<Q: QuickHash + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: PartialEq<Q>,
    {
        self.position(key).map(|position| &mut self[position])
    }
}

/// A key is cloned only if it is new.
impl<K: QuickHash + Clone + Eq, V> QuickTable<K, V> {
    /// Returns the value that this one replaces.
    #[inline]
    pub fn insert(&mut self, key: &K, value: V) -> Option<V> {
        match self.get_mut(key) {
            Some(known) => return Some(std::mem::replace(known, value)),
            None => self.push(key.clone(), value),
        };
        None
    }

    /// As [`QuickTable::insert`], but it takes the key, and so clones none. Returns its position.
    #[inline]
    pub fn put(&mut self, key: K, value: V) -> usize {
        let Some(position) = self.position(&key) else { return self.push(key, value) };
        self[position] = value;
        position
    }

    #[inline]
    pub fn get_or_insert_with(&mut self, key: &K, new: impl FnOnce() -> V) -> &mut V {
        let position = self.position(key).unwrap_or_else(|| self.push(key.clone(), new()));
        &mut self[position]
    }

    #[inline]
    pub fn get_or_default(&mut self, key: &K) -> &mut V
    where
        V: Default,
    {
        self.get_or_insert_with(key, V::default)
    }

    /// The last entry takes its place.
    #[inline]
    pub fn swap_remove(&mut self, key: &K) -> Option<V> {
        let position = self.position(key)?;
        if !self.index.is_empty() {
            self.unindex(position);
        }
        Some(self.entries.swap_remove(position).1)
    }

    /// The others keep their order, which takes as long as the table is.
    pub fn shift_remove(&mut self, key: &K) -> Option<V> {
        let (_, value) = self.entries.remove(self.position(key)?);
        self.reindex();
        Some(value)
    }

    /// For a key that is not there. Returns its position.
    fn push(&mut self, key: K, value: V) -> usize {
        let (position, hash) = (self.entries.len(), key.quick_hash());
        self.entries.push((key, value));
        if position < self.index.len() / 2 {
            self.add_to_index(position, hash);
        } else if position >= FEW {
            self.reindex();
        }
        position
    }

    #[inline]
    fn add_to_index(&mut self, position: usize, hash: u32) {
        self.index[self.probe(hash, |_| false)] = hash & !self.low_bits() | (position as u32 + 1);
    }

    #[inline(never)]
    fn reindex(&mut self) {
        let indexed = if self.len() > FEW { self.len() } else { 0 };
        self.index = vec![VACANT; indexed.checked_sub(1).map_or(0, |last| 8 << last.ilog2())].into();
        (0..indexed).for_each(|position| self.add_to_index(position, self.entries[position].0.quick_hash()));
    }

    fn place_of(&self, position: usize) -> usize {
        self.probe(self.entries[position].0.quick_hash(), |other| other == position)
    }

    /// Prepares for the last entry to take this position.
    fn unindex(&mut self, position: usize) {
        let low = self.low_bits();
        let mut hole = self.place_of(position) as u32;
        // A search ends at a vacant slot, so whichever was put beyond this one for lack of room must move up.
        let mut next = (hole + 1) & low;
        while let slot @ 1.. = self.index[next as usize] {
            let home = self.entries[(slot & low) as usize - 1].0.quick_hash();
            if next.wrapping_sub(home) & low >= next.wrapping_sub(hole) & low {
                self.index[hole as usize] = slot;
                hole = next;
            }
            next = (next + 1) & low;
        }
        self.index[hole as usize] = VACANT;
        if position + 1 < self.len() {
            let slot = &mut self.index[self.place_of(self.len() - 1)];
            *slot = *slot & !low | (position as u32 + 1);
        }
    }
}

/// By [position](QuickTable::position).
impl<K, V> std::ops::Index<usize> for QuickTable<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, position: usize) -> &V {
        &self.entries[position].1
    }
}

impl<K, V> std::ops::IndexMut<usize> for QuickTable<K, V> {
    #[inline]
    fn index_mut(&mut self, position: usize) -> &mut V {
        &mut self.entries[position].1
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Rng, Table, format_str};

    #[test]
    fn it_holds_what_a_table_does_in_the_same_order() {
        for (seed, names) in (0..12).zip([3, 12, 40, 600].into_iter().cycle()) {
            let rng = &mut Rng::with_seed(seed);
            let (mut quick, mut table) = (QuickTable::default(), Table::default());
            for turn in 0..2_000 {
                // Pairs with one name have one hash.
                let key = (rng.u8(..3), format_str!("{:01$}", rng.u32(..names), seed as usize * 3));
                let is_growing = turn / 500 % 2 == 0;
                match rng.u8(..20) {
                    0 => assert_eq!(quick.shift_remove(&key), table.shift_remove(&key)),
                    1 => assert_eq!(quick.put(key.clone(), turn), table.insert_full(key, turn).0),
                    draw if (draw < 17) == is_growing => assert_eq!(quick.insert(&key, turn), table.insert(key, turn)),
                    _ => assert_eq!(quick.swap_remove(&key), table.swap_remove(&key)),
                }
                assert!(quick.entries().iter().map(|(key, value)| (key, value)).eq(&table), "seed {seed}");
            }
            assert!(table.iter().all(|(key, value)| quick.get(key) == Some(value)), "seed {seed}");
        }
    }
}
