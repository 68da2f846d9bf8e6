//! Finding the items of a list by their names, in a time that does not grow with the list.

use std::cell::OnceCell;

use super::check::SHORT_LIST;
use crate::{Json, Table};

pub(super) struct ByName<'a> {
    items: &'a [Json],
    /// It is built when a long list is first searched.
    index: OnceCell<Table<&'a Json, &'a Json>>,
}

impl<'a> ByName<'a> {
    pub(super) fn of(list: &'a Json) -> ByName<'a> {
        ByName { items: list.items(), index: OnceCell::new() }
    }

    /// The first item that has this name.
    pub(super) fn get(&self, name: &Json) -> Option<&'a Json> {
        if self.items.len() <= SHORT_LIST {
            return self.items.iter().find(|item| item["name"] == *name);
        }
        let index = self.index.get_or_init(|| self.items.iter().rev().map(|item| (&item["name"], item)).collect());
        index.get(name).copied()
    }

    pub(super) fn has(&self, name: &Json) -> bool {
        self.get(name).is_some()
    }
}
