//! A scenario's own invariants.

use towtank_apiserver::{Key, Kind, Server, Set};

use super::{AtRest, Invariant, Selected, Verdict, Violations, Write, condition};
use crate::plan::{Condition, Selection};

pub(super) struct Custom {
    selection: Selection,
    condition: Condition,
    moment: Moment,
    has_selected: bool,
    /// The subjects of each violation so far. The run has gone on, so they are accepted, and must not hide another.
    reported: Set<Vec<(Kind, Key)>>,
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
        if !versions.any(|object| self.selection.selects(object, server.registry())) {
            return Ok(());
        }
        self.has_selected = true;
        self.check(server).into_iter().find(|it| self.reported.insert(it.subjects.clone())).map_or(Ok(()), Err)
    }

    fn at_rest(&self, rest: &AtRest) -> Violations {
        if self.moment == Moment::AtRest { self.check(rest.server) } else { Vec::new() }
    }

    fn is_idle(&self) -> bool {
        self.moment == Moment::Always && !self.has_selected
    }
}

impl Custom {
    pub(super) fn new(selection: Selection, condition: Condition, moment: Moment) -> Custom {
        Custom { selection, condition, moment, has_selected: false, reported: Set::default() }
    }

    fn check(&self, server: &Server) -> Violations {
        condition::check(&self.condition, &Selected::by(&self.selection, server))
    }
}
