//! Letting go of old versions of objects.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::{Object, Span};

/// How many others come between asking for a part of an object and reading it.
const LEAD: usize = 4;

/// Objects that drop out of a history. They have long left the processor's caches, so to drop one at once would wait
/// for each of its parts in turn. Here they stand in line while those are fetched, one level after another.
#[derive(Default)]
pub struct Discards {
    arrived: VecDeque<Arc<Object>>,
    /// Those that have no other holder, the newest first. Of the others, no more than the count is touched.
    doomed: VecDeque<Arc<Object>>,
}

impl Discards {
    #[inline]
    pub fn add(&mut self, object: Arc<Object>) {
        Span::of(&*object).with_counts().first(1).prefetch();
        self.arrived.push_back(object);
        if self.arrived.len() > LEAD
            && let Some(last_holder) = self.arrived.pop_front().filter(|it| Arc::strong_count(it) == 1)
        {
            self.doom(last_holder);
        }
    }

    fn doom(&mut self, object: Arc<Object>) {
        Span::of(&*object).prefetch();
        object.body.span().prefetch();
        self.doomed.push_front(object);
        if let Some(object) = self.doomed.get(LEAD) {
            [&object.key.name, &object.uid].into_iter().for_each(|text| text.span().prefetch());
            object.body.own_parts().iter().for_each(|part| part.span().prefetch());
        }
        if let Some(object) = self.doomed.get(2 * LEAD) {
            object.body.own_parts().iter().for_each(|part| Span::of(part.own_parts()).prefetch());
        }
        self.doomed.truncate(3 * LEAD);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Kind, Meta, json};

    #[test]
    fn only_the_last_few_are_still_held() {
        let (mut discards, part) = (Discards::default(), Arc::new([]));
        for _ in 0..100 {
            let meta = Meta { owner_references: part.clone(), ..Meta::default() };
            discards.add(Arc::new(Object::new(Kind::POD, meta, json! { "spec": json! { "priority": 1 } })));
        }
        assert_eq!(Arc::strong_count(&part), 1 + 4 * LEAD);
    }
}
