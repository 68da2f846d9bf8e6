//! Letting go of old versions of objects.

use std::sync::Arc;

use crate::{Object, fetch_together};

/// About as many as the processor can fetch at once, a few times over.
const BATCH: usize = 64;

/// Objects that drop out of a history. They have long left the processor's caches, so to drop them one by one would
/// wait for each of their parts in turn. Here they wait for a batch to fill.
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
        std::hint::black_box(self.0.iter().map(Arc::strong_count).sum::<usize>());
        // Of the others, no more than the count is touched.
        self.0.retain(|object| Arc::strong_count(object) == 1);
        fetch_together(self.0.iter().map(|object| &**object));
        self.0.clear();
    }
}
