use towtank_model::{Key, Object, Set, Table};

/// A way to group the objects of a cache. It costs nothing until it is first used.
#[derive(Clone, Copy)]
pub(crate) struct Index {
    pub(crate) name: &'static str,
    pub(crate) group_of: fn(&Object) -> Key,
}

/// The keys in each group of an index.
pub(super) struct Grouping {
    group_of: fn(&Object) -> Key,
    groups: Table<Key, Set<Key>>,
}

impl Grouping {
    pub(super) fn new(index: Index) -> Grouping {
        Grouping { group_of: index.group_of, groups: Table::default() }
    }

    pub(super) fn update(&mut self, key: &Key, old: Option<&Object>, new: Option<&Object>) {
        let old = old.map(self.group_of);
        let new = new.map(self.group_of);
        if old == new {
            return;
        }
        if let Some(old) = old
            && self.groups.get_mut(&old).is_some_and(|members| members.swap_remove(key) && members.is_empty())
        {
            self.groups.swap_remove(&old);
        }
        if let Some(new) = new {
            self.groups.entry(new).or_default().insert(key.clone());
        }
    }

    pub(super) fn members(&self, group: &Key) -> impl Iterator<Item = &Key> {
        self.groups.get(group).into_iter().flatten()
    }
}
