//! One entry of the trace, as a line of a story.

use towtank_apiserver::api::condition;
use towtank_apiserver::{EventType, Json, Kind, Object, Subresource, Verb};
use towtank_controllers::leader_election::Lock;
use towtank_controllers::named;

use super::{Concern, Role, StoryLine};
use crate::difference::{FieldChange, field_changes, json_changes};
use crate::invariants::Violation;
use crate::past::{Past, Written};
use crate::plan::{Actor, ProcessId};
use crate::report::trace_lines::fault_in_words;
use crate::text::{LONGEST_VALUE, contrasted, counted, shortened};
use crate::trace::{Entry, Happening, RequestHead, RequestType};

/// Beside those that the violation is about.
const MOST_FIELDS: usize = 3;
/// In characters, of a value that the violation is not about.
const BRIEF_VALUE: usize = 60;
const LONGEST_MESSAGE: usize = 1_000;

/// `step` is what to call the step under way.
pub(super) fn line_for(entry: &Entry, step: &str, violation: &Concern, past: Past) -> Option<StoryLine> {
    let who = |actor: &Actor| if actor.process == ProcessId::User { step.into() } else { actor.to_string() };
    let of_request = |request: &RequestHead, role, detail| StoryLine {
        objects: (!request.key.name.is_empty()).then(|| request.key.to_string()).into_iter().collect(),
        detail,
        ..StoryLine::new(entry.at, who(&request.actor), role, request.request_type.to_string())
    };
    let role = if violation.culprit == Some(entry.id) { Role::Culprit } else { Role::Write };
    Some(match &entry.what {
        Happening::Fault(_) | Happening::Exit { .. } => {
            StoryLine::new(entry.at, "fault".into(), Role::Fault, fault_in_words(&entry.what)?)
        }
        Happening::Failed { request, code, committed } => {
            let outcome = if *committed { "commits, but is answered with" } else { "is failed with" };
            of_request(request, Role::Fault, format!(" {outcome} {code}"))
        }
        Happening::Answered { request, code: code @ 400.., message } => {
            let reason = message.as_ref().map(|it| format!(": {}", shortened(it, LONGEST_MESSAGE))).unwrap_or_default();
            StoryLine { reason, ..of_request(request, role, format!(" is refused with {code}")) }
        }
        Happening::Fetched { process, method, url, code } => {
            let outcome = code.map_or("gets no answer".into(), |code| format!("is answered with {code}"));
            let role = if entry.causes.fault.is_some() { Role::Fault } else { role };
            StoryLine::new(
                entry.at,
                process.to_string(),
                role,
                format!("{method} {} {outcome}", shortened(url, LONGEST_VALUE)),
            )
        }
        Happening::Started { actor, pod } => StoryLine::new(entry.at, who(actor), role, format!("start Pod {pod}")),
        &Happening::Wrote { ref actor, verb, subresource, ref change } => {
            // An apply that finds nothing is a patch, but is better told as what came of it.
            let told_as = if change.what == EventType::Added { Verb::Create } else { verb };
            let done = RequestType { verb: told_as, kind: change.object.kind, subresource };
            StoryLine {
                objects: vec![change.object.key.to_string()],
                detail: detail(Written::of(entry)?, done, violation, past),
                ..StoryLine::new(entry.at, who(actor), role, done.to_string())
            }
        }
        _ => return None,
    })
}

fn detail(
    write: Written,
    RequestType { verb, subresource, .. }: RequestType,
    violation: &Concern,
    past: Past,
) -> String {
    let object = write.object();
    if let Some(leader) = Lock::holder(object) {
        return format!(": {leader} leads");
    }
    let Some(previous) = &write.change.previous else {
        let values = json_changes(Json::null(), &leaves(&object.to_json("")));
        let values: Vec<_> = values.iter().filter(|it| matters(it, violation)).map(|it| told(it, true)).collect();
        return match object.body["spec"]["replicas"].as_int() {
            _ if !values.is_empty() && violation.concerns(object) => format!(": {}", values.join(", ")),
            Some(replicas) => format!(" with {}", counted(replicas, "replica")),
            None => String::new(),
        };
    };
    let disruption = condition(&object.body["status"], "DisruptionTarget").filter(|_| write.deletes());
    match past.reconcile_of(write.entry).map(|reconcile| &reconcile.what) {
        Some(Happening::Reconcile { key, .. }) if write.deletes() && write.actor.controller == named::SCHEDULER => {
            format!(": it is preempted, to make room for Pod {key}")
        }
        _ if verb == Verb::Delete && disruption.is_some() => format!(": {}", disruption.map_or("", |it| it.message())),
        _ if write.change.current().is_none() => ": it is gone".into(),
        _ if subresource == Subresource::Binding => format!(" to {}", object.body["spec"]["nodeName"].str()),
        _ if verb == Verb::Delete || subresource == Subresource::Eviction => String::new(),
        _ => format!(
            ": {}",
            hindrance(object)
                .filter(|_| subresource == Subresource::Status)
                .unwrap_or_else(|| fields(previous, object, violation))
        ),
    }
}

/// Why a pod has no node, or does not run.
fn hindrance(pod: &Object) -> Option<String> {
    let status = Some(&pod.body["status"]).filter(|_| pod.kind == Kind::POD)?;
    if let Some(pending) = condition(status, "PodScheduled").filter(|it| !it.is_true()) {
        return Some(format!("{}: {}", pending.reason(), shortened(pending.message(), LONGEST_MESSAGE)));
    }
    status["containerStatuses"].items().iter().find_map(|container| {
        let (name, state) = (container["name"].str(), &container["state"]);
        let waiting = state["waiting"]["reason"].as_str().map(|reason| format!("{name} waits in {reason}"));
        let code = state["terminated"]["exitCode"].as_int().filter(|code| *code != 0);
        waiting.or(code.map(|code| format!("{name} has exited with {code}, and the pod has failed")))
    })
}

/// The same value with its lists as maps, so that a comparison with nothing goes down to every scalar.
fn leaves(value: &Json) -> Json {
    match value {
        Json::Map(map) => Json::Map(map.iter().map(|(key, value)| (key.clone(), leaves(value))).collect()),
        Json::List(items) => {
            Json::Map(items.iter().enumerate().map(|(at, item)| (at.to_string(), leaves(item))).collect())
        }
        scalar => scalar.clone(),
    }
}

/// Whether the violation is about this field.
pub(super) fn matters(change: &FieldChange, violation: &Violation) -> bool {
    // These two end the paths of too much else.
    let mut names = violation.fields.iter().filter(|name| !["status", "type"].contains(&name.as_str()));
    names.any(|name| change.path.strip_suffix(name.as_str()).is_some_and(|rest| rest.ends_with('.')))
}

/// Such as `spec.replicas 3 → 5`. What the violation is about comes first, and whole.
pub(in crate::report) fn fields(old: &Object, new: &Object, violation: &Violation) -> String {
    let (first, mut rest): (Vec<_>, Vec<_>) =
        field_changes(old, new).into_iter().partition(|it| matters(it, violation));
    let is_scalar = |value: &Json| !matches!(value, Json::List(_) | Json::Map(_));
    rest.sort_by_key(|change| !(is_scalar(&change.old) && is_scalar(&change.new)));
    let room = MOST_FIELDS.saturating_sub(first.len());
    let all = first.iter().map(|it| told(it, true)).chain(rest.iter().take(room).map(|it| told(it, false)));
    let all: Vec<_> = all.chain((rest.len() > room).then(|| "…".into())).collect();
    if all.is_empty() { "only bookkeeping".into() } else { all.join(", ") }
}

fn told(FieldChange { path, old, new }: &FieldChange, matters: bool) -> String {
    let is_scalar = !matches!(new, Json::List(_) | Json::Map(_));
    let longest = if matters || is_scalar { LONGEST_VALUE } else { BRIEF_VALUE };
    match (old, new) {
        (_, Json::Null) => format!("{path} removed"),
        (Json::List(old), Json::List(new)) => {
            let only_in = |these: &[Json], those: &[Json]| {
                these.iter().filter(|it| !those.contains(it)).cloned().collect::<Json>()
            };
            let (verb, items) =
                if new.len() > old.len() { ("gains", only_in(new, old)) } else { ("loses", only_in(old, new)) };
            format!("{path} {verb} {}", conditions(&items).unwrap_or_else(|| shortened(items, longest)))
        }
        (Json::Null, _) => format!("{path} = {}", conditions(new).unwrap_or_else(|| shortened(new, longest))),
        _ => format!("{path} {}", contrasted(old, new).join(" → ")),
    }
}

/// Such as `Available False (MinimumReplicasUnavailable)`, for a list of conditions. As JSON, their times come first.
fn conditions(list: &Json) -> Option<String> {
    let told = list.items().iter().map(|it| {
        let reason = it["reason"].as_str().map(|reason| format!(" ({reason})")).unwrap_or_default();
        Some(format!("{} {}{reason}", it["type"].as_str()?, it["status"].as_str()?))
    });
    told.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty()).map(|all| all.join(" and "))
}
