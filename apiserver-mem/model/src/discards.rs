//! Letting go of old versions of objects.

use std::sync::Arc;

use crate::Object;

/// About as many as the processor can fetch at once, a few times over.
const BATCH: usize = 64;

/// Objects that drop out of a history. They have long left the processor's caches, so to drop them one by one would
/// wait for each of their parts in turn: the processor cannot run ahead of a change to a reference count. Here they are
/// first [fetched](fetch_each) in batches.
#[derive(Default)]
pub struct Discards(Vec<Arc<Object>>);

impl Discards {
    #[inline]
    pub fn add(&mut self, object: Arc<Object>) {
        self.0.push(object);
        if self.0.len() == BATCH {
            self.empty();
        }
    }

    fn empty(&mut self) {
        fetch_each(&self.0, Arc::strong_count);
        // Of the others, no more than the count is touched.
        self.0.retain(|object| Arc::strong_count(object) == 1);
        fetch_each(&self.0, |it| it.body.map().len() ^ it.uid.len() ^ it.finalizers.len() ^ it.generate_name.len());
        fetch_each(&self.0, |it| usize::from(it.key.name.is_char_boundary(1) ^ it.uid.is_char_boundary(1)));
        fetch_each(&self.0, |it| it.body.map().iter().map(|(_, part)| part.map().len()).sum());
        self.0.clear();
    }
}

/// Reads something of each item, in a pass that does nothing else and so waits for the memory of many at once.
#[inline]
pub fn fetch_each<'a, T: 'a>(items: impl IntoIterator<Item = &'a T>, read: impl Fn(&T) -> usize) {
    std::hint::black_box(items.into_iter().fold(0, |all, item| all ^ read(item)));
}
