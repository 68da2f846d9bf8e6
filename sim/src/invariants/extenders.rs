//! The scheduler binds no pod to a node that an extender's filter has ruled out.

use std::sync::Arc;

use towtank_apiserver::{Json, Kind, Object, Set, Str, Table};
use towtank_controllers::{Extender, extender_error, extender_field as field};

use super::{Finding, Invariant, Verdict, Violation, Write};
use crate::plan::ProcessId;

/// A call to an extender that has ended.
pub(crate) struct Consultation<'a> {
    pub(crate) extender: &'a Extender,
    pub(crate) verb: &'a str,
    pub(crate) arguments: &'a Json,
    /// There is none if it has failed.
    pub(crate) answer: Option<&'a Json>,
}

#[derive(Default)]
pub(super) struct FiltersHold {
    /// By the UID of a pod and the prefix of an extender, the nodes that have last passed.
    passing: Table<Str, Table<Str, Set<Str>>>,
}

#[derive(Debug, thiserror::Error)]
#[error("scheduler bound {pod} to {node}, which the extender at {extender} has not let pass")]
struct Overruled {
    pod: Arc<Object>,
    node: Str,
    extender: Str,
}

impl Finding for Overruled {}

impl Invariant for FiltersHold {
    fn follows(&self, kind: Kind) -> bool {
        kind == Kind::POD
    }

    fn on_consultation(&mut self, &Consultation { extender, verb, arguments, answer }: &Consultation) {
        // The two verbs may have one path, but only a filter is answered with an object.
        if verb != extender.filter_verb || matches!(answer, Some(Json::List(_))) {
            return;
        }
        let answer = answer.filter(|it| extender_error(it).is_none());
        let names = |it: &Json| {
            let whole = field(it, "Nodes")["items"].items().iter().map(|node| &node["metadata"]["name"]);
            Set::from_iter(whole.chain(field(it, "NodeNames").items()).map(Json::to_str))
        };
        let offered = names(arguments);
        let passing = answer.map(names).filter(|it| it.is_subset(&offered));
        let passing = passing.unwrap_or(if extender.is_ignorable { offered } else { Set::default() });
        let pod = arguments["Pod"]["metadata"]["uid"].to_str();
        self.passing.entry(pod).or_default().insert(extender.url_prefix.clone(), passing);
    }

    fn on_write(&mut self, Write { actor, change, .. }: &Write) -> Verdict {
        let pod = &change.object;
        let node = pod.body["spec"]["nodeName"].to_str();
        let is_settled = !node.is_empty() || change.current().is_none();
        let verdicts = is_settled.then(|| self.passing.swap_remove(&pod.uid)).flatten().unwrap_or_default();
        let is_own = actor.process == ProcessId::Scheduler && !node.is_empty();
        match verdicts.into_iter().find(|(_, passing)| is_own && !passing.contains(&node)) {
            Some((extender, _)) => Err(Violation::new(Overruled { pod: pod.clone(), node, extender }).about([pod])),
            None => Ok(()),
        }
    }
}
