//! From a changed object to those that select it without owning it, such as from a pod to its Services.

use std::cell::RefCell;

use towtank_model::api::Typed;
use towtank_model::{Key, Meta, Selector, SelectorIndex};

use super::Delta;

/// The selectors of the objects of one kind, parsed once and indexed by label.
#[derive(Default)]
pub(crate) struct SelectorCache(RefCell<SelectorIndex>);

impl SelectorCache {
    /// Keeps up with a change to one of those that select.
    pub(crate) fn follow<K: Typed>(&self, delta: &Delta<K>, selector: impl FnOnce(&K) -> Option<Selector>) {
        let object = delta.object();
        self.set(&object.key, if matches!(delta, Delta::Deleted(_)) { None } else { selector(object) });
    }

    /// Notes what the object with this key selects in its namespace, or with `None` that it selects nothing.
    pub(crate) fn set(&self, key: &Key, selector: Option<Selector>) {
        self.0.borrow_mut().set(key, selector);
    }

    pub(crate) fn selecting(&self, object: &Meta) -> Vec<Key> {
        self.0.borrow().selecting(object)
    }

    /// Those that select the object, or did until this change.
    pub(crate) fn affected_by<K: Typed>(&self, delta: &Delta<K>) -> Vec<Key> {
        match delta {
            Delta::Updated { old, new } if old.labels != new.labels => {
                [self.selecting(old), self.selecting(new)].concat()
            }
            _ => self.selecting(delta.object()),
        }
    }
}
