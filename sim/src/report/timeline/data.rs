//! What the page is told: the lines of the trace, and what cannot be read from them.

use towtank_apiserver::{Json, Key, Kind, Object, Set, json};

use crate::plan::{EPOCH, Fault, ProcessId, Target};
use crate::report::Rendering;
use crate::report::run::{Explanation, RunReport};
use crate::report::stale::{CacheView, StaleView};
use crate::report::story::{Role, StoryLine};
use crate::report::trace_lines::{entry_as_json, entry_numbers, fault_in_words};
use crate::trace::{Entry, FaultSpan, Happening, RequestType};

/// Of a longer run only the end is shown, so that a browser can still open the page.
const MOST_ENTRIES: usize = 250_000;

impl Rendering<'_> {
    pub(super) fn timeline(&self) -> Json {
        let mut runs: Vec<_> = self.0.runs().collect();
        runs.sort_by_key(|run| run.failure.is_none());
        json! {
            "description": &*self.0.description,
            "name": &*self.0.name,
            "runs": Json::from_iter(runs.into_iter().map(|run| self.timeline_of(run))),
            "seed": self.0.seed.to_string(),
        }
    }

    fn timeline_of(&self, run: &RunReport) -> Json {
        let (omitted, shown) = run.trace.split_at(run.trace.len().saturating_sub(MOST_ENTRIES));
        let mut seen = Set::default();
        json! {
            "bugs": Json::from_iter(run.bug_names()),
            "ended": (run.ended - EPOCH).as_micros() as i64,
            "events": Json::from_iter(shown.iter().map(|entry| event(entry, run, &mut seen))),
            "faults": Json::from_iter(run.fault_spans.iter().filter_map(|span| fault(span, run))),
            "notes": texts(&run.notes),
            "omitted": omitted.len() as i64,
            "repeat": self.command(run),
            "violation": run.failure.as_ref().map(violation),
        }
    }
}

/// `seen` holds the objects that the page can rebuild from earlier events.
fn event<'a>(entry: &'a Entry, run: &RunReport, seen: &mut Set<(Kind, &'a Key)>) -> Json {
    let line = entry_as_json(entry);
    match &entry.what {
        Happening::Wrote { verb, subresource, change, .. } => {
            let object = &change.object;
            let is_first = seen.insert((object.kind, &object.key));
            let before = change.previous.as_ref().filter(|_| is_first);
            let node = &object.body["spec"]["nodeName"];
            let has_finished = |pod: &Object| matches!(pod.body["status"]["phase"].str(), "Succeeded" | "Failed");
            let was_finished = object.kind == Kind::POD && change.previous.as_deref().is_some_and(has_finished);
            line.with("action", RequestType { verb: *verb, kind: object.kind, subresource: *subresource }.to_string())
                .with("finished", was_finished.then_some(true))
                .with("before", before.map(|it| run.json_of(it)))
                .with("object", change.previous.is_none().then(|| run.json_of(object)))
                .with("node", (object.kind == Kind::POD).then(|| node.clone()))
        }
        Happening::Answered { request, .. }
        | Happening::Failed { request, .. }
        | Happening::CalledOut { request, .. } => line.with("action", request.request_type.to_string()),
        Happening::Exit { process, .. } => line.with("stops", process.to_string()),
        _ => line,
    }
}

/// When a fault was in force, and which lanes it covers.
fn fault(FaultSpan { fault, began, ended }: &FaultSpan, run: &RunReport) -> Option<Json> {
    let text = fault_in_words(&run.trace.get(began.number() as usize - 1)?.what)?;
    let on = |process: &ProcessId, kind: Option<Kind>| {
        json! { "kind": kind.map(|kind| kind.name), "process": process.to_string() }
    };
    let target = match fault {
        Fault::Hold(process, kind) | Fault::Disconnect(process, kind) => on(process, Some(*kind)),
        Fault::Partition(process, kind) => on(process, *kind),
        Fault::Crash(process) => on(process, None).with("crash", true),
        Fault::Pause(Target::Process(process)) | Fault::Route(process, _) => on(process, None),
        Fault::Pause(Target::Controller(name)) => json! { "controller": *name },
        Fault::Freeze(_) => json! {},
        // It stays in force after its last strike, so a band would mislead. Each strike is an event.
        Fault::Fail(_) => return None,
    };
    Some(
        target
            .with("began", began.number() as i64)
            .with("ended", ended.map(|entry| entry.number() as i64))
            .with("text", text),
    )
}

fn violation(failure: &Explanation) -> Json {
    let Explanation { violation, place, story, view, upstream, .. } = failure;
    json! {
        "at": place.as_ref().map(ToString::to_string),
        "culprit": violation.culprit.map(|entry| entry.number() as i64),
        "details": texts(&failure.details()),
        "invariant": &violation.invariant,
        "message": failure.message(),
        "story": Json::from_iter(story.lines().iter().map(story_line)),
        "upstream": upstream.as_ref().map(|it| json! { "cause": it.race.cause, "scenario": it.race.scenario }),
        "view": view.as_ref().map(culprits_view),
    }
}

fn story_line(line: &StoryLine) -> Json {
    let role = match line.role {
        Role::Write => "write",
        Role::Fault => "fault",
        Role::Culprit => "culprit",
        Role::Gap => "gap",
    };
    let micros = (line.role != Role::Gap).then(|| (line.at - EPOCH).as_micros() as i64);
    json! { "entries": entry_numbers(line.entries.iter().copied()), "micros": micros, "role": role, "text": line.text(), "who": &*line.who }
}

fn culprits_view(StaleView { actor, key, entry, caches, .. }: &StaleView) -> Json {
    let caches = caches.iter().map(|CacheView { kind, state, cached, stored, missed }| {
        json! {
            "cached": &**cached,
            "kind": kind.name,
            "missed": entry_numbers(missed.iter().copied()),
            "state": &**state,
            "stored": stored.as_deref(),
        }
    });
    json! {
        "caches": Json::from_iter(caches),
        "entry": entry.number() as i64,
        "isWrite": actor.process.is_operator(),
        "key": key.to_string(),
        "who": actor.to_string(),
    }
}

fn texts(texts: &[String]) -> Json {
    texts.iter().map(String::as_str).collect()
}
