//! A scenario's own invariants.

use towtank_apiserver::Server;

use super::{Invariant, Rest, Verdict, Violation, Write};
use crate::condition::Condition;
use crate::selection::Selection;

pub(crate) struct Custom {
    pub(crate) selection: Selection,
    pub(crate) condition: Condition,
    pub(crate) moment: Moment,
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
        if self.moment == Moment::Always && versions.any(|object| self.selection.includes(server, object)) {
            return self.check(server);
        }
        Ok(())
    }

    fn at_rest(&self, rest: &Rest) -> Verdict {
        if self.moment == Moment::AtRest { self.check(rest.server) } else { Ok(()) }
    }
}

impl Custom {
    fn check(&self, server: &Server) -> Verdict {
        let selected = self.selection.find(server);
        self.condition.check(&selected).map_err(|why| Violation::about(selected.objects(), why))
    }
}
