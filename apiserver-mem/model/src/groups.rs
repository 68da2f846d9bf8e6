//! What indexes are made of: things by something that they share, and counts of things.

use std::hash::Hash;

use crate::{QuickHash, QuickTable, Set};

/// Members by their group, in an order that depends only on what was done. A group with none takes no memory.
pub struct Groups<G, M>(QuickTable<G, Members<M>>);

/// Most members are only ever added and listed, so they are not hashed until one of their group leaves.
struct Members<M> {
    earlier: Set<M>,
    later: Vec<M>,
}

impl<G, M> Default for Groups<G, M> {
    fn default() -> Self {
        Groups(QuickTable::default())
    }
}

impl<M> Default for Members<M> {
    fn default() -> Self {
        Members { earlier: Set::default(), later: Vec::new() }
    }
}

impl<G: QuickHash + Clone + Eq, M: Hash + Eq> Groups<G, M> {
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
pub struct Multiset<K> {
    counts: QuickTable<K, usize>,
    /// The last to come is not counted there until the next does, by when its slot has been fetched.
    latest: Option<K>,
}

impl<K> Default for Multiset<K> {
    fn default() -> Self {
        Multiset { counts: QuickTable::default(), latest: None }
    }
}

impl<K: QuickHash + Clone + Eq> Multiset<K> {
    pub fn insert(&mut self, key: &K) {
        self.counts.prefetch(key);
        if let Some(earlier) = self.latest.replace(key.clone()) {
            *self.counts.get_or_default(&earlier) += 1;
        }
    }

    pub fn remove(&mut self, key: &K) {
        if self.latest.take_if(|latest| latest == key).is_some() {
            return;
        }
        match self.counts.get_mut(key) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = self.counts.swap_remove(key),
        }
    }

    pub fn count(&self, key: &K) -> usize {
        self.counts.get(key).copied().unwrap_or(0) + usize::from(self.latest.as_ref() == Some(key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_keeps_the_order_of_a_set_and_goes_with_its_last_member() {
        let (mut groups, web) = (Groups::default(), crate::Str::new("web"));
        [1, 2, 3, 3].into_iter().for_each(|member| groups.insert(&web, member));
        groups.remove(&web, &1);
        groups.insert(&web, 4);
        assert_eq!((Vec::from_iter(groups.members(&web).copied()), groups.size_of(&web)), (vec![3, 2, 4], 3));
        [5, 4, 3, 2].iter().for_each(|member| groups.remove(&web, member));
        assert!(groups.0.is_empty() && groups.members(&web).next().is_none());
    }

    #[test]
    fn a_multiset_counts_the_latest_like_any_other() {
        let (mut set, mut counts, rng) = (Multiset::default(), [0_usize; 3], &mut crate::Rng::with_seed(1));
        let keys = ["a", "b", "c"].map(crate::Str::new);
        for _ in 0..300 {
            let which = rng.usize(..3);
            if rng.bool() {
                set.insert(&keys[which]);
                counts[which] += 1;
            } else {
                set.remove(&keys[which]);
                counts[which] = counts[which].saturating_sub(1);
            }
            assert_eq!(keys.each_ref().map(|key| set.count(key)), counts);
        }
    }
}
