//! Letting go of old versions of objects.

use std::sync::Arc;

use crate::Object;

/// About as many as the processor can fetch at once, a few times over.
const BATCH: usize = 64;

/// Objects that drop out of a history. They have long left the processor's caches, so to drop them one by one would
/// wait for each of their parts in turn: the processor cannot run ahead of a change to a reference count. Here they are
/// first read in batches, in passes that do nothing else and so wait for many at once.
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
        self.fetch(Arc::strong_count);
        // Of the others, no more than the count is touched.
        self.0.retain(|object| Arc::strong_count(object) == 1);
        self.fetch(|it| it.body.map().len() ^ it.uid.len() ^ it.finalizers.len() ^ it.generate_name.len());
        self.fetch(|it| usize::from(it.key.name.is_char_boundary(1) ^ it.uid.is_char_boundary(1)));
        self.fetch(|it| it.body.map().iter().map(|(_, part)| part.map().len()).sum());
        self.0.clear();
    }

    fn fetch(&self, read: impl Fn(&Arc<Object>) -> usize) {
        std::hint::black_box(self.0.iter().fold(0, |all, object| all ^ read(object)));
    }
}
