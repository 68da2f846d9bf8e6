//! The items of a JSON array, shared until one of its holders changes them.

use std::ops::{Deref, DerefMut};

use super::Json;
use super::block::{Block, Unique};

/// The items of a JSON array, copied on write. An empty one allocates nothing.
#[derive(Clone, Default)]
pub struct List(Option<Block<()>>);

impl List {
    /// Whether both are the very same items in memory, which proves them equal without a look inside.
    #[inline]
    pub fn is_same(&self, other: &List) -> bool {
        matches!((&self.0, &other.0), (Some(left), Some(right)) if left.is_same(right))
    }

    #[inline]
    pub(super) fn block(&self) -> Option<&Block<()>> {
        self.0.as_ref()
    }

    fn with_room(&mut self) -> &mut Unique<()> {
        self.0.get_or_insert_with(|| Unique::new((), 1).share()).make_mut(1)
    }

    /// A copy with another last item, if it has any. This is quicker than to change a clone.
    pub fn replacing_last(&self, item: Json) -> Option<List> {
        Some(List(Some(self.0.as_ref()?.replacing(self.len().checked_sub(1)?, item).share())))
    }

    pub fn push(&mut self, item: Json) {
        self.with_room().push(item);
    }

    pub fn insert(&mut self, index: usize, item: Json) {
        self.with_room().insert(index, item);
    }

    pub fn extend(&mut self, items: impl IntoIterator<Item = Json>) {
        items.into_iter().for_each(|item| self.push(item));
    }

    pub fn remove(&mut self, index: usize) -> Json {
        self.0.as_mut().expect("the index is within the list").make_mut(0).remove(index)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Json) -> bool) {
        *self = self.iter().filter(|item| keep(item)).cloned().collect();
    }

    pub fn truncate(&mut self, len: usize) {
        *self = self.iter().take(len).cloned().collect();
    }
}

impl Deref for List {
    type Target = [Json];

    #[inline]
    fn deref(&self) -> &[Json] {
        self.0.as_ref().map_or(&[], Block::values)
    }
}

impl DerefMut for List {
    #[inline]
    fn deref_mut(&mut self) -> &mut [Json] {
        self.0.as_mut().map_or(&mut [], |block| block.make_mut(0).values())
    }
}

impl FromIterator<Json> for List {
    fn from_iter<I: IntoIterator<Item = Json>>(items: I) -> List {
        let mut items = items.into_iter();
        List(items.next().map(|first| {
            let mut block = Unique::new((), items.size_hint().0.saturating_add(1));
            block.push(first);
            block.extend(items);
            block.share()
        }))
    }
}

impl<'a> IntoIterator for &'a List {
    type Item = &'a Json;
    type IntoIter = std::slice::Iter<'a, Json>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a> IntoIterator for &'a mut List {
    type Item = &'a mut Json;
    type IntoIter = std::slice::IterMut<'a, Json>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}
