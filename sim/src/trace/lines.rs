//! A trace entry as one line of JSON.

use towtank_apiserver::{Change, EventType, Json, Key, Kind, Registry, Subresource, json};

use super::difference::merge_patch;
use super::{Call, Entry, Happening};
use crate::cluster::{Actor, EPOCH, Origin};

impl Entry {
    /// The same as `to_json` gives, in a form that is quicker to read.
    pub(crate) fn to_words(&self) -> String {
        let line = self.to_json();
        let first = ["type", "process", "fault", "verb", "kind", "name", "subresource", "code"].map(|key| &line[key]);
        let words = first.into_iter().chain([&line["patch"], &line["object"]]).filter(|value| value.is_set());
        words.map(|value| value.as_str().map_or_else(|| value.to_string(), String::from)).collect::<Vec<_>>().join(" ")
    }

    pub(crate) fn to_json(&self) -> Json {
        let line = match &self.what {
            Happening::Step(number) => json! { "type": "step", "step": *number },
            Happening::Fault(text) => json! { "type": "fault", "fault": text },
            Happening::Reconcile { actor, key } => named(by(*actor, json! { "type": "reconcile" }), None, key),
            Happening::Started { origin, pod } => {
                named(by(origin.actor, json! { "type": "start" }), Some(Kind::POD), pod)
            }
            Happening::Answered { call, code, reason } => {
                request(call).with("type", "request").with("code", i32::from(*code)).with("reason", reason.as_ref())
            }
            Happening::Failed { call, code, committed } => {
                request(call).with("type", "failure").with("code", i32::from(*code)).with("committed", *committed)
            }
            Happening::Wrote { origin, verb, subresource, change } => {
                let kind = change.object.kind;
                let key = change.object.key.clone();
                write(request(&Call { origin: *origin, verb: *verb, kind, key, subresource: *subresource }), change)
            }
            Happening::Cached { process, kind, version, event, .. } => {
                let line = json! { "process": process.to_string(), "resourceVersion": *version as i64 };
                match event {
                    Some(event) => named(line, Some(*kind), &event.object.key)
                        .with("type", "event")
                        .with("event", event_name(event.what)),
                    None => line.with("type", "list").with("kind", kind.name),
                }
            }
        };
        line.with("entry", self.number as i64).with("micros", (self.at - EPOCH).as_micros() as i64)
    }
}

fn by(actor: Actor, line: Json) -> Json {
    line.with("process", actor.process.to_string()).with("controller", actor.controller)
}

fn named(line: Json, kind: Option<Kind>, key: &Key) -> Json {
    let [namespace, name] = [&key.namespace, &key.name].map(|text| Some(text).filter(|text| !text.is_empty()));
    line.with("kind", kind.map(|kind| kind.name)).with("namespace", namespace).with("name", name)
}

fn request(Call { origin: Origin { actor, reconcile }, verb, kind, key, subresource }: &Call) -> Json {
    let line = json! {
        "reconcile": reconcile.map(|entry| entry as i64),
        "subresource": (*subresource != Subresource::None).then(|| subresource.name()),
        "verb": verb.name(),
    };
    named(by(*actor, line), Some(*kind), key)
}

fn write(line: Json, Change { what, object, previous }: &Change) -> Json {
    let api_version = Registry::built_in(object.kind).map_or(object.kind.group, |it| &it.api_version);
    let line = line.with("type", "write").with("event", event_name(*what));
    let line = line.with("resourceVersion", object.resource_version as i64);
    match (what, previous) {
        (EventType::Deleted, _) => line,
        (_, None) => line.with("object", object.to_json(api_version)),
        (_, Some(previous)) => line.with("patch", merge_patch(&previous.to_json(""), &object.to_json(""))),
    }
}

fn event_name(what: EventType) -> String {
    format!("{what:?}").to_uppercase()
}
