//! What the page is told: the lines of the trace, and what cannot be read from them.

use towtank_apiserver::{Change, EventType, Json, Key, Kind, Map, Object, Set, Table, json, note_list_keys};
use towtank_controllers::leader_election::{self, Lock};

use super::excerpt;
use crate::plan::{Actor, EPOCH, Fault, ProcessId, Target};
use crate::report::Rendering;
use crate::report::run::{Explanation, RunReport};
use crate::report::stale::{CacheView, StaleView};
use crate::report::story::{Role, StoryLine};
use crate::report::trace_lines::{Kinds, custom_group, entry_numbers, fault_in_words, line};
use crate::trace::{Entry, FaultSpan, Happening, RequestType};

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
        let is_shown = excerpt::is_shown(run);
        let mut told = Told { kinds: Kinds::of(run), objects: Table::default(), list_keys: Table::default() };
        let mut events = Vec::new();
        for entry in &run.trace {
            told.kinds.note(entry);
            events.extend(is_shown(entry).then(|| told.event(entry)));
        }
        let list_keys = told.list_keys.into_iter().map(|(kind, lists)| named(kind).with("lists", lists));
        json! {
            "bugs": Json::from_iter(run.bug_names()),
            "ended": (run.ended - EPOCH).as_micros() as i64,
            "faults": Json::from_iter(run.fault_spans.iter().filter_map(|span| fault(span, run))),
            "kubelets": kubelets(run),
            "listKeys": Json::from_iter(list_keys),
            "notes": texts(&run.notes),
            "omitted": (run.trace.len() - events.len()) as i64,
            "repeat": self.command(run),
            "violation": run.failure.as_ref().map(violation),
        }
        .with("events", events)
    }
}

/// What the page knows from the events so far.
struct Told<'a> {
    kinds: Kinds,
    /// The resourceVersion up to which it can rebuild each object.
    objects: Table<(Kind, &'a Key), u64>,
    /// Of the lists that a write has changed.
    list_keys: Table<Kind, Map>,
}

impl<'a> Told<'a> {
    fn event(&mut self, entry: &'a Entry) -> Json {
        let line = line(entry, &self.kinds);
        match &entry.what {
            Happening::Wrote { actor, verb, subresource, change } => {
                let object = &change.object;
                let known = self.objects.insert((object.kind, &object.key), object.resource_version);
                let before = change.previous.as_ref().filter(|it| known != Some(it.resource_version));
                if let Some(resource) = self.kinds.0.get(object.kind) {
                    note_list_keys(resource, &line["patch"], self.list_keys.entry(object.kind).or_default());
                }
                let node = &object.body["spec"]["nodeName"];
                let has_finished = |pod: &Object| matches!(pod.body["status"]["phase"].str(), "Succeeded" | "Failed");
                let was_finished = object.kind == Kind::POD && change.previous.as_deref().is_some_and(has_finished);
                line.with(
                    "action",
                    RequestType { verb: *verb, kind: object.kind, subresource: *subresource }.to_string(),
                )
                .with("finished", was_finished.then_some(true))
                .with("before", before.map(|it| self.kinds.whole(it)))
                .with("leads", leads(*actor, change))
                .with("node", (object.kind == Kind::POD).then(|| node.clone()))
            }
            Happening::Answered { request, .. }
            | Happening::Failed { request, .. }
            | Happening::CalledOut { request, .. } => line.with("action", request.request_type.to_string()),
            Happening::Exit { process, .. } => line.with("stops", process.to_string()),
            _ => line,
        }
    }
}

/// For a candidate's write to the lock of an election, whether it now holds that. A holder's name need not be that of its process.
fn leads(actor: Actor, Change { what, object, .. }: &Change) -> Option<bool> {
    let is_candidate =
        actor.controller == leader_election::NAME || actor.process.is_operator() || actor.process.is_client();
    let is_released = object.kind == Kind::LEASE && object.body["spec"]["holderIdentity"].is_zero();
    let is_heartbeat = object.key.namespace == "kube-node-lease";
    (is_candidate && Lock::is_any(object) && !is_heartbeat).then_some(!is_released && *what != EventType::Deleted)
}

/// A kubelet has the name of its node, which may be any.
fn kubelets(run: &RunReport) -> Json {
    let processes = run.trace.iter().filter_map(|entry| match &entry.what {
        Happening::Reconcile { actor, .. } | Happening::Wrote { actor, .. } | Happening::Started { actor, .. } => {
            Some(&actor.process)
        }
        Happening::Answered { request, .. }
        | Happening::Failed { request, .. }
        | Happening::CalledOut { request, .. } => Some(&request.actor.process),
        Happening::Cached { process, .. } => Some(process),
        _ => None,
    });
    let kubelets: Set<_> = processes.filter(|process| matches!(process, ProcessId::Kubelet(_))).collect();
    kubelets.into_iter().map(ToString::to_string).collect()
}

/// A kind, as the lines of the trace name it.
fn named(kind: Kind) -> Json {
    json! { "group": custom_group(kind), "kind": kind.name }
}

/// When a fault was in force, and which lanes it covers.
fn fault(FaultSpan { fault, began, ended }: &FaultSpan, run: &RunReport) -> Option<Json> {
    let text = fault_in_words(&run.trace.get(began.number() as usize - 1)?.what)?;
    let on = |process: &ProcessId, kind: Option<Kind>| {
        kind.map_or_else(|| json! {}, named).with("process", process.to_string())
    };
    let target = match fault {
        Fault::Hold(process, kind) | Fault::Disconnect(process, kind) | Fault::Interrupt(process, kind) => {
            on(process, Some(*kind))
        }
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
            "group": custom_group(*kind),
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
