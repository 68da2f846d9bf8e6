use std::cell::RefCell;
use std::rc::Rc;

use crate::{Str, Table};

const MOST_ENTRIES: usize = 512;

/// What was compiled from a text, kept so that it is compiled once. It forgets everything when it is full.
pub(crate) struct Memo<T>(RefCell<Table<Str, Result<Rc<T>, String>>>);

impl<T> Default for Memo<T> {
    fn default() -> Memo<T> {
        Memo(RefCell::default())
    }
}

impl<T> Memo<T> {
    pub(crate) fn get(&self, text: &str, compile: impl FnOnce(&str) -> Result<T, String>) -> Result<Rc<T>, String> {
        if let Some(known) = self.0.borrow().get(text) {
            return known.clone();
        }
        let compiled = compile(text).map(Rc::new);
        let mut known = self.0.borrow_mut();
        if known.len() == MOST_ENTRIES {
            known.clear();
        }
        known.insert(text.into(), compiled.clone());
        compiled
    }

    pub(crate) fn has(&self, text: &str) -> bool {
        self.0.borrow().contains_key(text)
    }
}
