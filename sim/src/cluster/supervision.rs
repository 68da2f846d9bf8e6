//! What operators say and how they end, and what the cluster does about that.

use std::time::Duration;

use super::{Cluster, Ending, GuestProcess, Halt, World};
use crate::containment::Panic;
use crate::error::Error;
use crate::invariants::{Finding, Violation};
use crate::plan::{Command, FaultChange, ProcessId};
use crate::text::shortened;
use crate::trace::{Causes, EntryId, ExitCause, Happening, Note, Untamed};

/// What an operator that panics, or ends for no reason, counts as a violation of.
pub(crate) const OPERATOR_RUNS: &str = "operator-runs";
/// As a kubelet waits before it first restarts a container.
const RESTART_DELAY: Duration = Duration::from_secs(10);
/// More than the faults of one exploring run can cause.
const MOST_EXITS: u32 = 40;
/// Enough for the message of a panic and its stack.
const LAST_LINES: usize = 30;
/// In characters, of a line in the trace and of one in a report.
const LONGEST_LINE: usize = 4_000;
const LONGEST_SHOWN: usize = 400;
/// An operator could think of new addresses for ever.
const MOST_NOTES: usize = 10;

/// What is heard of an operator that is a program, beside its requests.
pub enum News {
    /// A line of its standard output or error.
    Output(String),
    /// What it has tried and may not do, in words that follow "to".
    Refused(String),
    /// What it has done that lockstep cannot follow.
    Untamed(Untamed),
    /// It has ended as programs choose to, in words such as "exit status: 1".
    Exited(String),
    /// It has panicked, been killed or hung, in words that follow its name.
    Broke(String),
    /// It could not be started, or towtank has lost its link to it.
    Unusable(String),
}

#[derive(Debug, thiserror::Error)]
enum OperatorEnded {
    #[error("{0} has ended {1} times, last with: {2}")]
    TooOften(ProcessId, u32, String),
    #[error("{0} {1}")]
    Panicked(ProcessId, Panic),
    #[error("{0} has ended with no fault to excuse it ({1})")]
    Unprovoked(ProcessId, String),
    #[error("{0} {1}")]
    Broke(ProcessId, String),
}

/// With the last lines of its output.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct LastWords(OperatorEnded, Vec<String>);

impl Finding for LastWords {
    fn lines(&self) -> Vec<String> {
        let quoted = self.1.iter().map(|line| format!("| {}", line.replace('\t', "    ")));
        self.to_string().lines().map(String::from).chain(quoted).collect()
    }
}

impl World {
    /// Each is noted once.
    pub(super) fn note_out_of_reach(&mut self, note: Note) {
        let told: Vec<_> = self.record.notes.iter().filter(|it| it.is_of_reach()).collect();
        let is_same = |other: &&Note| match (other, &note) {
            (Note::Refused(_, left), Note::Refused(_, right)) => left == right,
            (Note::Unanswered(_, left), Note::Unanswered(_, right)) => left == right,
            (Note::Untamed(_, left), Note::Untamed(_, right)) => left == right,
            _ => false,
        };
        if told.len() < MOST_NOTES && !told.iter().any(is_same) {
            self.record.notes.push(note);
        }
    }

    /// What a process has last written, after an entry or else in any life.
    fn last_lines(&self, of: ProcessId, after: Option<EntryId>) -> Vec<String> {
        let entries = self.trace().entries().rev().take_while(|entry| Some(entry.id) > after);
        let lines = entries.filter_map(|entry| match &entry.what {
            Happening::Output { process, line } if *process == of => Some(shortened(line, LONGEST_SHOWN)),
            _ => None,
        });
        let mut lines: Vec<_> = lines.take(LAST_LINES).collect();
        lines.reverse();
        lines
    }
}

impl Cluster {
    /// For a run without faults in which no operator has written anything. It has what they have said and lacked.
    pub(crate) fn nothing_written(&self, question: &str) -> Error {
        let world = self.world();
        let first = self.spec.operators.first().map(|name| ProcessId::Operator(name));
        let last = first.and_then(|first| world.last_lines(first, None).pop());
        let notes = world.record.notes.iter().filter(|note| note.is_of_reach()).map(|note| format!(" {note}."));
        let clues: String = notes.chain(last.map(|line| format!(" Its last line was: {line}"))).collect();
        Error::new("there is nothing to explore, as no operator has written anything in a run without faults")
            .help(format!("{question}{clues}"))
    }

    /// Takes in what the operators have to tell. Returns whether one has ended.
    pub(super) fn heed_operators(&self) -> bool {
        let operators: Vec<_> =
            self.guests.borrow().iter().filter(|it| it.actor().process.is_supervised()).cloned().collect();
        operators.iter().any(|operator| {
            operator.guest.take_news().into_iter().any(|news| self.heed_news(operator, news))
                || operator.take_ending().map(|ending| self.heed_ending(operator, ending)).is_some()
        })
    }

    /// Returns whether the operator has ended.
    fn heed_news(&self, operator: &GuestProcess, news: News) -> bool {
        let process = operator.actor().process;
        let has_met_fault = !self.world().record.injections.is_empty();
        match news {
            News::Output(line) => {
                let line = shortened(line, LONGEST_LINE).into();
                self.world().log(Happening::Output { process, line }, Causes::default());
                return false;
            }
            News::Refused(what) => {
                self.world().note_out_of_reach(Note::Refused(process, what));
                return false;
            }
            News::Untamed(what) => {
                self.world().note_out_of_reach(Note::Untamed(process, what));
                return false;
            }
            // A leader that has lost its lease is meant to, and so is an operator that cannot reach the server.
            News::Exited(how) if has_met_fault => self.restart_later(operator, how),
            News::Exited(how) => self.fail(operator, OperatorEnded::Unprovoked(process, how)),
            News::Broke(how) => self.fail(operator, OperatorEnded::Broke(process, how)),
            News::Unusable(why) => self.world().record.halt(Halt::BadInput(Error::new(format!("{process}: {why}")))),
        }
        true
    }

    fn heed_ending(&self, operator: &GuestProcess, ending: Ending) {
        match ending {
            // What it has spawned goes on.
            Ending::Returned(Ok(())) => {}
            Ending::Returned(Err(error)) => self.restart_later(operator, error),
            Ending::Panicked(panic) => self.fail(operator, OperatorEnded::Panicked(operator.actor().process, panic)),
        }
    }

    fn restart_later(&self, operator: &GuestProcess, error: String) {
        let process = operator.actor().process;
        let exits = self.world().processes.get(process).life + 1;
        if exits >= MOST_EXITS {
            return self.fail(operator, OperatorEnded::TooOften(process, exits, error));
        }
        let last_news = self.world().processes.get(process).last_news;
        let exit = self.world().log_upset(Happening::Exit { process, cause: ExitCause::Error(error) }, last_news);
        self.change_fault(FaultChange::restart(process, Some(RESTART_DELAY)), Some(exit), None);
    }

    fn fail(&self, operator: &GuestProcess, ended: OperatorEnded) {
        let world = &mut *self.world();
        let finding = LastWords(ended, world.last_lines(operator.actor().process, operator.started_after));
        world.record.halt(Halt::Failed(Violation::new(finding).of(OPERATOR_RUNS).ending_the_run()));
    }

    /// Has each replica of an operator run another command from now on. One that is down stays so.
    pub(crate) fn upgrade(&self, operator: &str, command: &Command, step: Option<EntryId>) {
        let programs = self.programs.borrow().clone();
        for program in programs.iter().filter(|program| program.replica_of == operator) {
            program.upgraded_to.replace(Some(command.clone()));
            let process = program.actor.process;
            let exit = self.world().log_upset(Happening::Exit { process, cause: ExitCause::Upgrade }, step);
            if self.guest(process).is_some() {
                self.stop_process(process);
                self.start_process(process, Some(exit));
            }
        }
    }

    /// Tells each guest whether it is paused, as one on the wall clock would run on.
    pub(super) fn review_pauses(&self) {
        for process in self.guests.borrow().iter() {
            process.guest.set_paused(self.world().faults.pausing(process.actor()).is_some());
        }
    }
}
