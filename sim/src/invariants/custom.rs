//! A scenario's own invariants.

use towtank_apiserver::Server;

use super::{Invariant, Rest, Verdict, Write};
use crate::condition::Condition;
use crate::selection::Selection;

pub(crate) struct Custom {
    selection: Selection,
    condition: Condition,
    moment: Moment,
    has_selected: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Moment {
    /// After each write to an object that is or was selected.
    Always,
    AtRest,
}

impl Invariant for Custom {
    fn on_write(&mut self, Write { change, server, .. }: &Write) -> Verdict {
        let mut versions = change.previous.iter().chain([&change.object]);
        let is_selected = versions.any(|object| self.selection.includes(server, object));
        self.has_selected |= is_selected;
        if self.moment == Moment::Always && is_selected { self.check(server) } else { Ok(()) }
    }

    fn at_rest(&self, rest: &Rest) -> Verdict {
        if self.moment == Moment::AtRest { self.check(rest.server) } else { Ok(()) }
    }

    fn is_idle(&self) -> bool {
        self.moment == Moment::Always && !self.has_selected
    }
}

impl Custom {
    pub(crate) fn new(selection: Selection, condition: Condition, moment: Moment) -> Custom {
        Custom { selection, condition, moment, has_selected: false }
    }

    fn check(&self, server: &Server) -> Verdict {
        let selected = self.selection.find(server);
        self.condition.check(&selected).map_err(|unmet| unmet.about(&selected))
    }
}
