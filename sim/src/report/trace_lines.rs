//! An entry of the trace as one line of JSON. Its keys are a stored format, to which a release may only add.

use std::cell::LazyCell;

use towtank_apiserver::{
    Change, EventType, Json, Key, Kind, Map, Object, Registry, Set, Str, Subresource, define, format_str, json,
};

use super::run::RunReport;
use crate::difference::merge_patch;
use crate::plan::{Actor, EPOCH};
use crate::trace::{Entry, EntryId, ExitCause, Happening, RequestHead, RequestType};

/// What [`entry_as_json`] gives, in a form that is quicker to read.
pub(crate) fn entry_in_words(entry: &Entry) -> String {
    let line = entry_as_json(entry);
    let first = ["type", "process", "fault", "verb", "kind", "name", "subresource", "code"].map(|key| &line[key]);
    let words = first.into_iter().chain([&line["patch"], &line["object"]]).filter(|value| value.is_set());
    words.map(|value| value.as_str().map_or_else(|| value.to_string(), String::from)).collect::<Vec<_>>().join(" ")
}

/// The kinds as they are defined while a run goes on. A definition may have changed or gone by its end.
pub(super) struct Kinds(pub(super) Registry);

impl Kinds {
    pub(super) fn of(run: &RunReport) -> Kinds {
        Kinds(run.registry.clone())
    }

    /// Takes each entry in turn.
    pub(super) fn note(&mut self, entry: &Entry) {
        let written = entry.write().map(|(_, change)| &change.object);
        let definition = written.filter(|object| object.kind == Kind::CUSTOM_RESOURCE_DEFINITION);
        definition.and_then(|it| define(it, None)).into_iter().for_each(|it| self.0.define(it));
    }

    pub(super) fn whole(&self, object: &Object) -> Json {
        object.to_json(self.0.get(object.kind).map_or(object.kind.group, |it| &it.api_version))
    }
}

/// As a trace file has them.
pub(super) fn lines_of(run: &RunReport) -> impl Iterator<Item = Json> {
    let mut kinds = Kinds::of(run);
    run.trace.iter().map(move |entry| {
        kinds.note(entry);
        with_causes(line(entry, &kinds), entry)
    })
}

/// That of a custom kind, whose name alone may be another's too.
pub(super) fn custom_group(kind: Kind) -> Option<&'static str> {
    Registry::built_in(kind).is_none().then_some(kind.group)
}

fn with_causes(line: Json, entry: &Entry) -> Json {
    let (causes, caches) = (entry.causes.entries(), entry.causes.caches());
    let shared_names = LazyCell::new(|| {
        let mut seen = Set::default();
        Set::from_iter(caches.iter().map(|cache| cache.kind.name).filter(|name| !seen.insert(*name)))
    });
    let name = |kind: Kind| match custom_group(kind).filter(|_| shared_names.contains(kind.name)) {
        Some(group) => format_str!("{}.{group}", kind.name),
        None => Str::new_static(kind.name),
    };
    let read = caches.iter().filter_map(|cache| Some((name(cache.kind), cache.version? as i64)));
    line.with("causes", (!causes.is_empty()).then(|| entry_numbers(causes)))
        .with("read", Some(read.collect::<Map>()).filter(|read| !read.is_empty()))
}

pub(super) fn entry_numbers(entries: impl IntoIterator<Item = EntryId>) -> Json {
    entries.into_iter().map(|entry| entry.number() as i64).collect()
}

/// Of a fault that begins or ends, or of an exit, which is shown as one.
pub(super) fn fault_in_words(what: &Happening) -> Option<String> {
    Some(match what {
        Happening::Fault(change) => change.to_string(),
        Happening::Exit { process, cause: ExitCause::BuiltIn(why) } => {
            format!("{process} exits and starts again, as {why}")
        }
        Happening::Exit { process, cause: ExitCause::Error(error) } => format!("{process} exits: {error}"),
        Happening::Exit { process, cause: ExitCause::Upgrade } => format!("{process} is upgraded"),
        _ => return None,
    })
}

/// For comparing entries, where no custom object needs its version.
pub(crate) fn entry_as_json(entry: &Entry) -> Json {
    line(entry, &Kinds(Registry::default()))
}

/// What happened, without why.
pub(super) fn line(entry: &Entry, kinds: &Kinds) -> Json {
    let request = |head: &RequestHead| request(head, entry.causes.reconcile);
    let line = match &entry.what {
        Happening::Step { number, .. } => json! { "type": "step", "step": *number },
        what @ (Happening::Fault(_) | Happening::Exit { .. }) => {
            json! { "type": "fault", "fault": fault_in_words(what) }
        }
        Happening::Reconcile { actor, key } => named(by(*actor, json! { "type": "reconcile" }), None, key),
        Happening::Started { actor, pod } => named(by(*actor, json! { "type": "start" }), Some(Kind::POD), pod),
        Happening::Answered { request: head, code, message } => {
            request(head).with("type", "request").with("code", i32::from(*code)).with("reason", message.as_ref())
        }
        Happening::Failed { request: head, code, committed } => {
            request(head).with("type", "failure").with("code", i32::from(*code)).with("committed", *committed)
        }
        Happening::CalledOut { request: head, webhook } => request(head).with("type", "call").with("webhook", webhook),
        Happening::Output { process, line } => by(Actor::guest(*process), json! { "text": &**line, "type": "output" }),
        Happening::Fetched { process, method, url, code } => by(
            Actor::guest(*process),
            json! { "code": code.map(i32::from), "request": format!("{method} {url}"), "type": "http" },
        ),
        &Happening::Wrote { actor, verb, subresource, ref change } => {
            let request_type = RequestType { verb, kind: change.object.kind, subresource };
            write(request(&RequestHead { actor, request_type, key: change.object.key.clone() }), change, kinds)
        }
        Happening::Cached { process, kind, version, event, .. } => {
            let line = json! { "process": process.to_string(), "resourceVersion": *version as i64 };
            match event {
                Some(event) => named(line, Some(*kind), &event.object.key)
                    .with("type", "event")
                    .with("event", event_name(event.what)),
                None => line.with("type", "list").with("kind", kind.name).with("group", custom_group(*kind)),
            }
        }
    };
    line.with("entry", entry.id.number() as i64).with("micros", (entry.at - EPOCH).as_micros() as i64)
}

fn by(actor: Actor, line: Json) -> Json {
    line.with("process", actor.process.to_string()).with("controller", actor.controller)
}

fn named(line: Json, kind: Option<Kind>, key: &Key) -> Json {
    let [namespace, name] = [&key.namespace, &key.name].map(|text| Some(text).filter(|text| !text.is_empty()));
    line.with("kind", kind.map(|kind| kind.name))
        .with("group", kind.and_then(custom_group))
        .with("namespace", namespace)
        .with("name", name)
}

fn request(RequestHead { actor, request_type, key }: &RequestHead, reconcile: Option<EntryId>) -> Json {
    let RequestType { verb, kind, subresource } = *request_type;
    let line = json! {
        "reconcile": reconcile.map(|entry| entry.number() as i64),
        "subresource": (subresource != Subresource::None).then(|| subresource.name()),
        "verb": verb.name(),
    };
    named(by(*actor, line), Some(kind), key)
}

fn write(line: Json, Change { what, object, previous }: &Change, kinds: &Kinds) -> Json {
    let line = line.with("type", "write").with("event", event_name(*what));
    let line = line.with("resourceVersion", object.resource_version as i64);
    match (what, previous) {
        (EventType::Deleted, _) => line,
        (_, None) => line.with("object", kinds.whole(object)),
        (_, Some(previous)) => line.with("patch", merge_patch(&previous.to_json(""), &object.to_json(""))),
    }
}

fn event_name(what: EventType) -> String {
    format!("{what:?}").to_uppercase()
}
