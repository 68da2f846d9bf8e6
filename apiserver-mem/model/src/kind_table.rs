//! A table by kind that hashes nothing, for what every request, write or event looks up.

use crate::Kind;

/// Beyond any entry.
const NOWHERE: u32 = u32::MAX;

/// Its entries stay in the order in which they were added.
#[derive(Clone)]
pub struct KindTable<V> {
    /// By the index of the kind.
    places: Vec<u32>,
    entries: Vec<(Kind, V)>,
}

impl<V> Default for KindTable<V> {
    fn default() -> Self {
        KindTable { places: Vec::new(), entries: Vec::new() }
    }
}

impl<V> KindTable<V> {
    #[inline]
    fn place(&self, kind: Kind) -> usize {
        self.places.get(kind.index()).copied().unwrap_or(NOWHERE) as usize
    }

    #[inline]
    pub fn get(&self, kind: Kind) -> Option<&V> {
        self.entries.get(self.place(kind)).map(|(_, value)| value)
    }

    #[inline]
    pub fn get_or_insert_with(&mut self, kind: Kind, new: impl FnOnce() -> V) -> &mut V {
        let place = self.place(kind);
        let place = if place < self.entries.len() { place } else { self.add(kind, new()) };
        &mut self.entries[place].1
    }

    #[inline]
    pub fn get_or_default(&mut self, kind: Kind) -> &mut V
    where
        V: Default,
    {
        self.get_or_insert_with(kind, V::default)
    }

    #[cold]
    fn add(&mut self, kind: Kind, value: V) -> usize {
        let place = self.entries.len();
        if self.places.len() <= kind.index() {
            self.places.resize((kind.index() + 1).next_multiple_of(64), NOWHERE);
        }
        self.places[kind.index()] = place as u32;
        self.entries.push((kind, value));
        place
    }

    pub fn kinds(&self) -> impl ExactSizeIterator<Item = Kind> {
        self.entries.iter().map(|(kind, _)| *kind)
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.entries.iter().map(|(_, value)| value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kinds_keep_their_values_and_the_order_of_their_coming() {
        let custom = (0..100).map(|number| Kind::new("example.com", &format!("Table{number}")));
        let kinds: Vec<_> = custom.rev().chain([Kind::POD, Kind::BINDING]).collect();
        let mut table = KindTable::default();
        for kind in kinds.iter().chain(&kinds) {
            *table.get_or_insert_with(*kind, || kind.name.len()) += 1;
        }
        assert!(table.kinds().eq(kinds.iter().copied()));
        assert!(kinds.iter().all(|kind| table.get(*kind) == Some(&(kind.name.len() + 2))));
        assert_eq!(table.get(Kind::NODE), None);
    }
}
