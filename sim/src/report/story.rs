//! The few writes and faults that led to a violation.

use towtank_apiserver::{Change, EventType, Json, Kind, Object, Subresource, Time, Verb};
use towtank_controllers::leader_election::Lock;

use super::trace_lines::fault_in_words;
use crate::difference::{FieldChange, field_changes};
use crate::invariants::Violation;
use crate::plan::ProcessId;
use crate::text::{counted, listing, shortened};
use crate::trace::{Entry, EntryId, Happening, RequestHead, RequestType, StepSource, Trace};

/// The most lines of writes. Faults are counted apart, so that neither crowds the other out.
const MOST_WRITES: usize = 10;
const MOST_FAULTS: usize = 8;
const MOST_FIELDS: usize = 3;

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
    times: usize,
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
        StoryLine { at, who, role, entries: Vec::new(), action, objects: Vec::new(), detail: String::new(), times: 1 }
    }

    pub(super) fn text(&self) -> String {
        let space = if self.objects.is_empty() { "" } else { " " };
        let times = if self.times > 1 { format!(" ({} times)", self.times) } else { String::new() };
        format!("{}{space}{}{}{times}", self.action, listing(&self.objects), self.detail)
    }
}

pub(super) fn story(trace: &Trace, violation: &Violation) -> Vec<StoryLine> {
    let mut lines = Vec::<StoryLine>::new();
    let mut step = String::new();
    for entry in trace.recent().take_while(|it| violation.culprit.is_none_or(|culprit| it.id <= culprit)) {
        if let Happening::Step { number, source } = entry.what {
            step = match source {
                StepSource::Plan => format!("step {number}"),
                StepSource::Line(line) => format!("line {line}"),
                StepSource::Test => "test".into(),
            };
        }
        let Some(line) = tell(entry, &step, violation) else { continue };
        match lines.last_mut() {
            Some(last) if is_like(last, &line) && last.times == 1 && !last.objects.ends_with(&line.objects) => {
                last.objects.extend(line.objects);
                last.entries.push(entry.id);
            }
            Some(last) if is_like(last, &line) && last.objects == line.objects && line.role == Role::Write => {
                last.times += 1;
                last.entries.push(entry.id);
            }
            _ => lines.push(StoryLine { entries: vec![entry.id], ..line }),
        }
    }
    keep_last(lines)
}

fn is_like(left: &StoryLine, right: &StoryLine) -> bool {
    (&left.who, left.role, &left.action, &left.detail) == (&right.who, right.role, &right.action, &right.detail)
}

fn keep_last(mut lines: Vec<StoryLine>) -> Vec<StoryLine> {
    let all = lines.len();
    let mut writes = 0;
    let mut faults = 0;
    lines.reverse();
    lines.retain(|line| {
        let (count, most) =
            if line.role == Role::Fault { (&mut faults, MOST_FAULTS) } else { (&mut writes, MOST_WRITES) };
        *count += 1;
        *count <= most
    });
    if lines.len() < all {
        let gap = format!("({} left out)", counted(all - lines.len(), "earlier line"));
        lines.push(StoryLine::new(Time::default(), String::new(), Role::Gap, gap));
    }
    lines.reverse();
    lines
}

fn tell(entry: &Entry, step: &str, violation: &Violation) -> Option<StoryLine> {
    match &entry.what {
        what @ (Happening::Fault(_) | Happening::Exit { .. }) => {
            Some(StoryLine::new(entry.at, "fault".into(), Role::Fault, fault_in_words(what)?))
        }
        Happening::Failed { request, code, committed } => {
            let outcome = if *committed { "commits, but is answered with" } else { "is failed with" };
            Some(StoryLine { detail: format!(" {outcome} {code}"), ..of_request(entry, request, Role::Fault) })
        }
        Happening::Answered { request, code: code @ 400.., message }
            if is_telling_refusal(request.request_type, *code, violation) =>
        {
            let reason = message.as_ref().map(|it| format!(": {}", shortened(it, 160))).unwrap_or_default();
            Some(StoryLine {
                detail: format!(" is refused with {code}{reason}"),
                ..of_request(entry, request, Role::Write)
            })
        }
        Happening::Started { actor, pod } if violation.culprit == Some(entry.id) => {
            Some(StoryLine::new(entry.at, actor.to_string(), Role::Culprit, format!("start Pod {pod}")))
        }
        Happening::Wrote { actor, verb, subresource, change } => {
            let is_culprit = violation.culprit == Some(entry.id);
            let is_users = actor.process == ProcessId::User;
            if !is_culprit && !is_telling_write(change, *subresource, is_users, violation) {
                return None;
            }
            // An apply that finds nothing is a patch, but is better told as what came of it.
            let told_as = if change.what == EventType::Added { Verb::Create } else { *verb };
            let done = RequestType { verb: told_as, kind: change.object.kind, subresource: *subresource };
            let who = if is_users { step.into() } else { actor.to_string() };
            let line =
                StoryLine::new(entry.at, who, if is_culprit { Role::Culprit } else { Role::Write }, done.to_string());
            Some(StoryLine {
                objects: vec![change.object.key.to_string()],
                detail: detail(*verb, *subresource, change),
                ..line
            })
        }
        _ => None,
    }
}

fn of_request(entry: &Entry, request: &RequestHead, role: Role) -> StoryLine {
    let objects = (!request.key.name.is_empty()).then(|| request.key.to_string()).into_iter().collect();
    StoryLine { objects, ..StoryLine::new(entry.at, request.actor.to_string(), role, request.request_type.to_string()) }
}

/// Whether the object is one of the violation's subjects, or depends on one.
pub(super) fn concerns(violation: &Violation, object: &Object) -> bool {
    violation.wanted_kind == Some(object.kind)
        || violation.subjects.iter().any(|(kind, key)| {
            let is_owner =
                |owner: &towtank_apiserver::OwnerReference| owner.kind == kind.name && owner.name == key.name;
            (*kind, key) == (object.kind, &object.key)
                || key.namespace == object.key.namespace && object.owner_references.iter().any(is_owner)
        })
}

fn has_kind(violation: &Violation, kind: Kind) -> bool {
    violation.wanted_kind == Some(kind) || violation.subjects.iter().any(|(subject, _)| *subject == kind)
}

/// Conflicts over updates, and deletes that come too late, are routine for a controller.
fn is_telling_refusal(RequestType { verb, kind, subresource }: RequestType, code: u16, violation: &Violation) -> bool {
    let is_create = verb == Verb::Create && subresource == Subresource::None;
    verb.is_write() && (is_create || ![404, 409].contains(&code)) && has_kind(violation, kind)
}

fn is_telling_write(change: &Change, subresource: Subresource, is_users: bool, violation: &Violation) -> bool {
    let object = &change.object;
    let is_related = concerns(violation, object) || change.previous.as_ref().is_some_and(|it| concerns(violation, it));
    // A check that names no culprit may well be about a status, and about whatever the steps did.
    let is_about_state = violation.culprit.is_none();
    match subresource {
        // The write that removes it comes next, and says the same.
        _ if change.current().is_some_and(|it| {
            it.deletion_grace_period_seconds == Some(0) && it.finalizers.is_empty() && it.kind == Kind::POD
        }) =>
        {
            false
        }
        // Of a lock, only who takes it matters.
        _ if Lock::holder(object).is_some() => {
            change.previous.as_ref().is_some_and(|old| Lock::holder(old) != Lock::holder(object))
        }
        _ if is_users => {
            is_related || is_about_state && !violation.subjects.is_empty() || violation.wanted_kind.is_some()
        }
        // Their statuses are what admits or refuses a request.
        Subresource::Status if matches!(object.kind, Kind::POD_DISRUPTION_BUDGET | Kind::RESOURCE_QUOTA) => is_related,
        Subresource::Status | Subresource::Binding => {
            is_about_state
                && violation.wanted_kind.is_none()
                && violation.subjects.contains(&(object.kind, object.key.clone()))
        }
        _ => is_related && object.kind != Kind::EVENT && (is_about_state || has_kind(violation, object.kind)),
    }
}

fn detail(verb: Verb, subresource: Subresource, change: &Change) -> String {
    let object = &change.object;
    if let Some(leader) = Lock::holder(object) {
        return format!(": {leader} leads");
    }
    match (change.what, &change.previous) {
        (EventType::Added, _) if object.body["spec"]["replicas"].is_set() => {
            format!(" with {}", counted(object.body["spec"]["replicas"].int(), "replica"))
        }
        (EventType::Deleted, _) => ": it is gone".into(),
        (EventType::Modified, _) if subresource == Subresource::Binding => {
            format!(" to {}", object.body["spec"]["nodeName"].str())
        }
        (EventType::Modified, Some(previous)) if verb != Verb::Delete => format!(": {}", fields(previous, object)),
        _ => String::new(),
    }
}

/// Such as `spec.replicas 3 → 5`.
pub(super) fn fields(old: &Object, new: &Object) -> String {
    let mut changes = field_changes(old, new);
    let is_scalar = |value: &Json| !matches!(value, Json::List(_) | Json::Map(_));
    changes.sort_by_key(|change| !(is_scalar(&change.old) && is_scalar(&change.new)));
    let told = changes.iter().take(MOST_FIELDS).map(|FieldChange { path, old, new }| match (old, new) {
        (_, Json::Null) => format!("{path} removed"),
        (Json::Null, new) => format!("{path} = {}", shortened(new, 40)),
        _ if is_scalar(new) => format!("{path} {} → {}", shortened(old, 40), shortened(new, 40)),
        _ => format!("{path} = {}", shortened(new, 40)),
    });
    let more = (changes.len() > MOST_FIELDS).then(|| "…".to_owned());
    Some(told.chain(more).collect::<Vec<_>>().join(", "))
        .filter(|it| !it.is_empty())
        .unwrap_or_else(|| "only bookkeeping".into())
}
