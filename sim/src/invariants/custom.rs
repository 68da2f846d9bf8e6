//! A scenario's own invariants.

use towtank_apiserver::{Kind, Server};

use super::selected::is_selected;
use super::{AtRest, Invariant, Selected, Verdict, Write, condition};
use crate::plan::{Condition, Selection};

pub(super) struct Custom {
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
    /// Which kind its selection names is not known until that is defined.
    fn follows(&self, _: Kind) -> bool {
        self.moment == Moment::Always
    }

    fn on_write(&mut self, Write { change, server, .. }: &Write) -> Verdict {
        let mut versions = change.previous.iter().chain([&change.object]);
        let is_selected = versions.any(|object| is_selected(&self.selection, server, object));
        self.has_selected |= is_selected;
        if is_selected { self.check(server) } else { Ok(()) }
    }

    fn at_rest(&self, rest: &AtRest) -> Verdict {
        if self.moment == Moment::AtRest { self.check(rest.server) } else { Ok(()) }
    }

    fn is_idle(&self) -> bool {
        self.moment == Moment::Always && !self.has_selected
    }
}

impl Custom {
    pub(super) fn new(selection: Selection, condition: Condition, moment: Moment) -> Custom {
        Custom { selection, condition, moment, has_selected: false }
    }

    fn check(&self, server: &Server) -> Verdict {
        condition::check(&self.condition, &Selected::by(&self.selection, server))
    }
}
