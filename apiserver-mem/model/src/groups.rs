//! What indexes are made of: things by something that they share, and counts of things.

use std::hash::Hash;

use crate::{GetOrDefault, QuickHash, QuickTable, Set, Table};

/// Members by their group, in an order that depends only on what was done. A group with none takes no memory.
pub struct Groups<G, M>(Table<G, Members<M>>);

/// Most members are only ever added and listed, so they are not hashed until one of their group leaves.
struct Members<M> {
    earlier: Set<M>,
    later: Vec<M>,
}

impl<G, M> Default for Groups<G, M> {
    fn default() -> Self {
        Groups(Table::default())
    }
}

impl<M> Default for Members<M> {
    fn default() -> Self {
        Members { earlier: Set::default(), later: Vec::new() }
    }
}

impl<G: Clone + Hash + Eq, M: Hash + Eq> Groups<G, M> {
    /// One that is there already may be listed twice from then on, but is gone after one removal.
    #[inline]
    pub fn insert(&mut self, group: &G, member: M) {
        self.0.get_or_default(group).later.push(member);
    }

    pub fn remove(&mut self, group: &G, member: &M) {
        let Some(Members { earlier, later }) = self.0.get_mut(group) else { return };
        earlier.extend(std::mem::take(later));
        if earlier.swap_remove(member) && earlier.is_empty() {
            self.0.swap_remove(group);
        }
    }

    pub fn members(&self, group: &G) -> impl Iterator<Item = &M> + use<'_, G, M> {
        let members = self.0.get(group).map(|it| (it.earlier.as_slice(), it.later.as_slice()));
        let (earlier, later) = members.unwrap_or_default();
        earlier.iter().chain(later)
    }

    pub fn size_of(&self, group: &G) -> usize {
        self.0.get(group).map_or(0, |it| it.earlier.len() + it.later.len())
    }
}

/// How often each key is there.
pub struct Multiset<K>(QuickTable<K, usize>);

impl<K> Default for Multiset<K> {
    fn default() -> Self {
        Multiset(QuickTable::default())
    }
}

impl<K: QuickHash + Clone + Eq> Multiset<K> {
    pub fn insert(&mut self, key: &K) {
        *self.0.get_or_default(key) += 1;
    }

    pub fn remove(&mut self, key: &K) {
        match self.0.get_mut(key) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = self.0.swap_remove(key),
        }
    }

    pub fn count(&self, key: &K) -> usize {
        self.0.get(key).copied().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_keeps_the_order_of_a_set_and_goes_with_its_last_member() {
        let mut groups = Groups::default();
        [1, 2, 3, 3].into_iter().for_each(|member| groups.insert(&"web", member));
        groups.remove(&"web", &1);
        groups.insert(&"web", 4);
        assert_eq!((Vec::from_iter(groups.members(&"web").copied()), groups.size_of(&"web")), (vec![3, 2, 4], 3));
        [5, 4, 3, 2].iter().for_each(|member| groups.remove(&"web", member));
        assert!(groups.0.is_empty() && groups.members(&"web").next().is_none());
    }
}
