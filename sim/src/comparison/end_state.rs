//! Objects without what differs between any two runs: generated names, UIDs, versions, addresses and times.

use std::collections::BTreeMap;
use std::net::IpAddr;

use towtank_apiserver::patch::LAST_APPLIED;
use towtank_apiserver::{Json, Key, Kind, Object, Registry, Server, Set, Str, Table, Time, format_str};

use super::write_log::WriteLog;

/// They count writes, of which a fault may rightly change the number.
const COUNTERS: [&str; 7] = [
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    "generation",
    LAST_APPLIED,
    "managedFields",
    "observedGeneration",
    "resourceVersion",
];

/// By which an object is matched with its like in another run. A generated name ends in `*`.
pub(crate) type Identity = (Kind, Key);
/// The objects of each identity that a run ended with.
pub(crate) type EndState = BTreeMap<Identity, Vec<ComparableObject>>;

pub(crate) struct ComparableObject {
    pub(super) key: Key,
    pub(super) fields: Json,
    /// Whether only built-in controllers have written it. If that is so in both runs, it matters only that it is there.
    pub(super) is_left_alone: bool,
}

pub(super) fn identity_of(object: &Object) -> Identity {
    let is_generated = !object.generate_name.is_empty() && object.key.name.len() == object.generate_name.len() + 5;
    let key =
        if is_generated { object.key.sibling(format_str!("{}*", object.generate_name)) } else { object.key.clone() };
    (object.kind, key)
}

/// How a run without faults has ended.
pub(crate) struct Reference {
    pub(super) covered: EndState,
    /// What neither the test nor an operator wrote. With faults, one may.
    rest: EndState,
}

impl Reference {
    pub(crate) fn of(server: &Server, write_log: &WriteLog) -> Reference {
        let covered = end_state(server, write_log, |_| false);
        let mut rest = end_state(server, write_log, |(kind, _)| *kind != Kind::EVENT);
        rest.retain(|identity, _| !covered.contains_key(identity));
        Reference { covered, rest }
    }

    /// The part in which to look for an object.
    pub(super) fn holding(&self, identity: &Identity) -> &EndState {
        if self.rest.contains_key(identity) { &self.rest } else { &self.covered }
    }
}

/// What the log covers, and what is wanted besides. Objects of one identity are all there or none is.
pub(super) fn end_state(server: &Server, write_log: &WriteLog, is_wanted: impl Fn(&Identity) -> bool) -> EndState {
    let all = || server.kinds_in_use().flat_map(|kind| server.peek_all(kind, ""));
    let uids: Table<_, _> = all().map(|object| (object.uid.clone(), identity_of(object))).collect();
    let covered: Set<_> = all().filter(|it| write_log.covers(it.kind, &it.key)).map(|it| &uids[&it.uid]).collect();
    let mut state = EndState::new();
    for (object, identity) in
        all().map(|it| (it, &uids[&it.uid])).filter(|(_, it)| covered.contains(it) || is_wanted(it))
    {
        let is_left_alone = !write_log.written.contains(&(object.kind, object.key.clone()));
        let comparable =
            ComparableObject { key: object.key.clone(), fields: scrubbed(&intended(object), &uids), is_left_alone };
        state.entry(identity.clone()).or_default().push(comparable);
    }
    state
}

/// What its authors have a say in.
fn intended(object: &Object) -> Json {
    let mut fields = object.to_json("");
    let metadata = fields.at_mut("metadata").map_mut();
    metadata.remove("name");
    let mut finalizers = object.finalizers.to_vec();
    finalizers.sort();
    metadata.insert("finalizers", Json::from_iter(finalizers));
    if object.kind == Kind::POD {
        let spec = fields.at_mut("spec");
        spec.map_mut().remove("nodeName");
        *spec = without_token_volume(spec);
    }
    if Registry::built_in(object.kind).is_some() {
        fields.map_mut().remove("status");
    }
    fields
}

/// Admission gives it a random name.
fn without_token_volume(value: &Json) -> Json {
    let is_kept = |item: &&Json| !item["name"].str().starts_with("kube-api-access-");
    match value {
        Json::Map(map) => {
            Json::Map(map.iter().map(|(key, value)| (key.clone(), without_token_volume(value))).collect())
        }
        Json::List(items) => items.iter().filter(is_kept).map(without_token_volume).collect(),
        _ => value.clone(),
    }
}

fn scrubbed(value: &Json, uids: &Table<Str, Identity>) -> Json {
    match value {
        Json::Map(map) => {
            let kept = map.iter().filter(|(key, _)| !COUNTERS.contains(&key.as_str()));
            Json::Map(kept.map(|(key, value)| (key.clone(), scrubbed(value, uids))).collect())
        }
        // Conditions come in the order in which they first applied.
        Json::List(items) if items.first().is_some_and(|it| it["type"].is_set() && it["status"].is_set()) => {
            Json::Map(items.iter().map(|item| (item["type"].to_str(), scrubbed(item, uids))).collect())
        }
        Json::List(items) => items.iter().map(|item| scrubbed(item, uids)).collect(),
        Json::Str(text) => placeholder(text, uids).map_or_else(|| value.clone(), Json::from),
        _ => value.clone(),
    }
}

fn placeholder(text: &str, uids: &Table<Str, Identity>) -> Option<Str> {
    let is_uid = text.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    let is_node = text.strip_prefix("node-").is_some_and(|index| index.parse::<usize>().is_ok());
    Some(match uids.get(text) {
        Some((kind, key)) => format_str!("(the UID of {kind} {key})"),
        None if is_uid => "(a UID that no object has)".into(),
        None if text.strip_prefix("pvc-").is_some_and(|uid| uids.contains_key(uid)) => "(a claim's volume)".into(),
        None if is_node => "(a node)".into(),
        None if text.parse::<IpAddr>().is_ok_and(|it| !it.is_loopback() && !it.is_unspecified()) => {
            "(an address)".into()
        }
        None => Time::parse(text).map(|_| "(a time)".into())?,
    })
}
