//! How a promise is declared.

use std::fmt::Display;
use std::sync::Arc;

use towtank_apiserver::{Json, Kind, Object};

use super::act::{Act, Sort};
use super::view::View;

pub(super) type Kept = Result<(), Broken>;

/// In what way a promise is not kept, as a clause.
pub(super) struct Broken(pub(super) String);

pub(in crate::invariants) struct Promise {
    pub(in crate::invariants) name: &'static str,
    pub(in crate::invariants) description: &'static str,
    pub(super) rules: &'static [Rule],
}

/// When one part of a promise is checked, and how.
pub(super) struct Rule {
    pub(super) controller: &'static str,
    /// Without one, any but Events.
    pub(super) kind: Option<Kind>,
    pub(super) check: Check,
}

#[derive(Clone, Copy)]
pub(super) enum Check {
    OnWrite(Sort, fn(&Act) -> Kept),
    /// It is not asked about what is being deleted, or is in a namespace that is, unless `even_if_deleted`.
    AtRest {
        even_if_deleted: bool,
        looks_ahead: bool,
        check: fn(&View, &Arc<Object>) -> Kept,
    },
}

/// For each write of this sort that the controller makes to an object of this kind.
pub(super) const fn on(controller: &'static str, sort: Sort, kind: Kind, check: fn(&Act) -> Kept) -> Rule {
    Rule { controller, kind: Some(kind), check: Check::OnWrite(sort, check) }
}

/// For each object of this kind, if the controller runs and the server is refusing it nothing.
pub(super) const fn at_rest(controller: &'static str, kind: Kind, check: fn(&View, &Arc<Object>) -> Kept) -> Rule {
    Rule { controller, kind: Some(kind), check: Check::AtRest { even_if_deleted: false, looks_ahead: false, check } }
}

impl Rule {
    pub(super) const fn of_any_kind(self) -> Rule {
        Rule { kind: None, ..self }
    }

    /// For what a controller must set a timer for: it is judged as of a while later.
    pub(super) const fn looking_ahead(mut self) -> Rule {
        if let Check::AtRest { looks_ahead, .. } = &mut self.check {
            *looks_ahead = true;
        }
        self
    }

    pub(super) const fn even_if_deleted(mut self) -> Rule {
        if let Check::AtRest { even_if_deleted, .. } = &mut self.check {
            *even_if_deleted = true;
        }
        self
    }
}

pub(super) fn same<T: PartialEq + Display>(what: impl Display, is: T, should_be: T) -> Kept {
    require!(is == should_be, "{what} is {is}, and should be {should_be}");
    Ok(())
}

/// That a status has these numbers. One that is left out is 0.
pub(super) fn counts(status: &Json, wanted: &[(&str, i64)]) -> Kept {
    wanted.iter().try_for_each(|(field, count)| same(field, status[*field].int(), *count))
}

/// How many of the items pass the test.
pub(super) fn count<T>(items: &[T], test: impl Fn(&T) -> bool) -> i64 {
    items.iter().filter(|item| test(item)).count() as i64
}

/// A number, or a percentage of a total, rounded down and rounded up.
pub(super) fn share(amount: &Json, total: i64) -> [i64; 2] {
    match amount.str().strip_suffix('%').and_then(|percent| percent.parse::<i32>().ok()) {
        Some(percent) => [0, 99].map(|extra| (i64::from(percent) * total + extra) / 100),
        None => [amount.int(); 2],
    }
}
