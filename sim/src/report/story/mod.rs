//! The few writes, refusals and faults that led to a violation.
//!
//! [`causes`] picks the entries that it must have. The writes to the objects concerned fill it up, as far as there is
//! room. A fault is told unless the run has been seen to fail without it.

mod causes;
mod concern;
mod wording;

use towtank_apiserver::{Change, Kind, Object, Set, Subresource, Table, Time, Verb};
use towtank_controllers::leader_election::Lock;

use self::causes::Causes;
pub(super) use self::causes::objects_concerned;
pub(super) use self::concern::Concern;
pub(super) use self::wording::fields;
use self::wording::line_for;
use crate::cluster::{Instigator, World};
use crate::driver::Failure;
use crate::plan::{Fault, FaultChange, ProcessId};
use crate::text::{counted, listing};
use crate::trace::{Entry, EntryId, Happening, RequestType, StepSource};

/// The most lines of each sort. They are counted apart, so that none crowds another out.
const MOST_CAUSES: usize = 14;
const MOST_WRITES: usize = 10;
const MOST_FAULTS: usize = 12;
const MOST_STEPS: usize = 6;

#[derive(Default)]
pub(super) struct Story {
    lines: Vec<StoryLine>,
    /// The user's faults, by the index of their step.
    faults: Table<usize, Fault>,
    /// The indexes of the steps whose faults have been found to be no cause.
    bystanders: Set<usize>,
}

#[derive(Clone)]
pub(super) struct StoryLine {
    pub(super) at: Time,
    pub(super) who: String,
    pub(super) role: Role,
    /// The entries of the trace that it tells of.
    pub(super) entries: Vec<EntryId>,
    /// Such as `create Pod`. Lines that differ only in their objects are told as one.
    action: String,
    objects: Vec<String>,
    detail: String,
    /// The server's words for the first of them. They may differ in a generated name, so lines are not told apart by it.
    reason: String,
    times: usize,
    is_cause: bool,
    /// Whether it tells of a write of the user's own.
    is_step: bool,
    /// The index of the user's step whose fault it tells of.
    fault_step: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Write,
    Fault,
    Culprit,
    /// It stands for the lines that were left out.
    Gap,
}

impl StoryLine {
    fn new(at: Time, who: String, role: Role, action: String) -> StoryLine {
        StoryLine {
            at,
            who,
            role,
            action,
            entries: Vec::new(),
            objects: Vec::new(),
            detail: String::new(),
            reason: String::new(),
            times: 1,
            is_cause: false,
            is_step: false,
            fault_step: None,
        }
    }

    pub(super) fn text(&self) -> String {
        let space = if self.objects.is_empty() { "" } else { " " };
        let times = if self.times > 1 { format!(" ({} times)", self.times) } else { String::new() };
        format!("{}{space}{}{}{times}{}", self.action, listing(&self.objects), self.detail, self.reason)
    }

    fn is_like(&self, other: &StoryLine) -> bool {
        (&self.who, self.role, &self.action, &self.detail, self.fault_step)
            == (&other.who, other.role, &other.action, &other.detail, other.fault_step)
    }

    fn absorb(&mut self, other: StoryLine) {
        self.entries.extend(other.entries);
        self.is_cause |= other.is_cause;
    }
}

impl Story {
    pub(super) fn of(world: &World, failure: &Failure) -> Story {
        let violation = &Concern::of(&failure.violation);
        let causes = Causes::of(failure, violation, world.past());
        let mut story = Story::default();
        let mut step = String::new();
        let mut injected = Vec::<(&Fault, EntryId)>::new();
        for entry in world.trace().entries().take_while(|it| violation.culprit.is_none_or(|culprit| it.id <= culprit)) {
            let fault = match &entry.what {
                Happening::Step { number, source } => {
                    step = step_name(*number, *source);
                    continue;
                }
                Happening::Fault(change) => match &**change {
                    FaultChange::Inject(fault, _) => Some(injected.push_mut((fault, entry.id)).1),
                    FaultChange::Undo(lifted) => injected.iter().rfind(|it| lifted.covers(it.0)).map(|it| it.1),
                },
                Happening::Failed { .. } | Happening::Fetched { .. } => entry.causes.fault,
                _ => None,
            };
            let is_cause = causes.includes(entry.id) || fault.is_some_and(|fault| causes.includes(fault));
            if !is_cause && !is_worth_telling(entry, violation) {
                continue;
            }
            let Some(line) = line_for(entry, &step, violation, world.past()) else { continue };
            let by = fault.and_then(|fault| world.record.injection(fault)).map(|it| it.by);
            let fault_step = if let Some(Instigator::Step(index)) = by { Some(index) } else { None };
            let asked_for = |step| Some((step, injected.iter().rfind(|it| Some(it.1) == fault)?.0.clone()));
            story.faults.extend(fault_step.and_then(asked_for));
            let is_step = entry.write().is_some_and(|(actor, _)| actor.process == ProcessId::User);
            let line = StoryLine { entries: vec![entry.id], is_cause, is_step, fault_step, ..line };
            story.add(line, entry.write().is_none());
        }
        story
    }

    pub(super) fn times(&mut self) -> impl Iterator<Item = &mut Time> {
        self.lines.iter_mut().map(|line| &mut line.at)
    }

    /// What is refused is tried again and again, with other things in between.
    fn add(&mut self, line: StoryLine, may_repeat: bool) {
        let reach = if may_repeat && line.role == Role::Write { 50 } else { 1 };
        let repeats = |it: &&mut StoryLine| it.is_like(&line) && it.objects == line.objects;
        if let Some(same) = self.lines.iter_mut().rev().take(reach).find(repeats).filter(|_| line.role != Role::Culprit)
        {
            same.times += 1;
            return same.absorb(line);
        }
        match self.lines.last_mut().filter(|last| last.is_like(&line) && last.times == 1 && !line.objects.is_empty()) {
            Some(last) => {
                last.objects.extend(line.objects.clone());
                last.absorb(line);
            }
            None => self.lines.push(line),
        }
    }

    /// The faults that it tells of although no cause in the trace leads to them, by the index of their step.
    pub(super) fn suspects(&self) -> Table<usize, Fault> {
        let mut suspects = self.faults.clone();
        let causes: Set<_> = self.lines.iter().filter(|it| it.is_cause).filter_map(|it| it.fault_step).collect();
        suspects.retain(|step, _| !causes.contains(step));
        suspects
    }

    pub(super) fn leave_out(&mut self, bystanders: Set<usize>) {
        self.bystanders = bystanders;
    }

    /// The last lines of each sort, after one that says what is left out.
    pub(super) fn lines(&self) -> Vec<StoryLine> {
        let told = self.lines.iter().filter(|line| line.fault_step.is_none_or(|step| !self.bystanders.contains(&step)));
        let mut room = [MOST_CAUSES, MOST_FAULTS, MOST_STEPS, MOST_WRITES];
        let fits = |line: &&StoryLine| {
            let sort = [line.is_cause, line.role == Role::Fault, line.is_step].iter().take_while(|is| !**is).count();
            room[sort].checked_sub(1).inspect(|left| room[sort] = *left).is_some()
        };
        let mut lines: Vec<_> = told.clone().rev().filter(fits).cloned().collect();
        let earlier = told.count() - lines.len();
        let omissions = [
            (earlier > 0).then(|| counted(earlier, "earlier line")),
            (!self.bystanders.is_empty())
                .then(|| format!("{} that the failure does not need", counted(self.bystanders.len(), "fault"))),
        ];
        let omissions: Vec<_> = omissions.into_iter().flatten().collect();
        if !omissions.is_empty() {
            let text = format!("(left out: {})", omissions.join(", and "));
            lines.push(StoryLine::new(Time::default(), String::new(), Role::Gap, text));
        }
        lines.reverse();
        lines
    }
}

fn step_name(number: usize, source: StepSource) -> String {
    match source {
        StepSource::Plan => format!("step {number}"),
        StepSource::Line(line) => format!("line {line}"),
        StepSource::Test => "test".into(),
    }
}

/// Conflicts over updates, and deletes that come too late, are routine for a controller.
fn is_telling_refusal(RequestType { verb, subresource, .. }: RequestType, code: u16) -> bool {
    let is_create = verb == Verb::Create && subresource == Subresource::None;
    code >= 400 && if verb.is_write() { is_create || ![404, 409].contains(&code) } else { code != 404 }
}

/// Of what is not known to be a cause.
fn is_worth_telling(entry: &Entry, violation: &Concern) -> bool {
    match &entry.what {
        Happening::Fault(_) | Happening::Exit { .. } | Happening::Failed { .. } => true,
        Happening::Fetched { .. } => entry.causes.fault.is_some(),
        Happening::Answered { request, code, .. } => {
            is_telling_refusal(request.request_type, *code) && violation.has_kind(request.request_type.kind)
        }
        Happening::Wrote { actor, subresource, change, .. } => {
            is_telling_write(change, *subresource, actor.process == ProcessId::User, violation)
        }
        _ => false,
    }
}

fn is_telling_write(change: &Change, subresource: Subresource, is_users: bool, violation: &Concern) -> bool {
    let object = &change.object;
    let is_related = violation.concerns(object) || change.previous.as_ref().is_some_and(|it| violation.concerns(it));
    // A check that names no culprit may well be about a status, and about whatever the steps did.
    let is_about_state = violation.culprit.is_none();
    let is_forced = |it: &Object| it.kind == Kind::POD && it.deletion_grace_period_seconds == Some(0);
    match subresource {
        // The write that removes it comes next, and says the same.
        _ if change.current().is_some_and(|it| is_forced(it) && it.finalizers.is_empty()) => false,
        // Of a lock, only who takes it matters.
        _ if Lock::holder(object).is_some() => {
            change.previous.as_ref().is_some_and(|old| Lock::holder(old) != Lock::holder(object))
        }
        _ if is_users => is_related || is_about_state && violation.is_near(object) || violation.wanted.is_some(),
        // Their statuses are what admits or refuses a request.
        Subresource::Status if matches!(object.kind, Kind::POD_DISRUPTION_BUDGET | Kind::RESOURCE_QUOTA) => is_related,
        Subresource::Status | Subresource::Binding => {
            is_about_state && violation.wanted.is_none() && violation.has_subject(object)
        }
        _ => is_related && object.kind != Kind::EVENT && (is_about_state || violation.has_kind(object.kind)),
    }
}
