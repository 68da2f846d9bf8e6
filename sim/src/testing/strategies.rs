//! [proptest] strategies for faults and for edits to a workload.
//!
//! Each step makes sense whatever came before it, so a list of them shrinks freely: to fewer steps, and each step
//! to a shorter time, a smaller number and an earlier name.
//!
//! ```
//! use proptest::prelude::*;
//! use towtank::{Test, strategies};
//!
//! let web = serde_json::json!({
//!     "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
//!     "spec": {
//!         "selector": {"matchLabels": {"app": "web"}},
//!         "template": {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "web", "image": "web:1"}]}},
//!     },
//! });
//! let step = prop_oneof![strategies::edits(&web), strategies::faults(&["scheduler"], &["Pod"])];
//! proptest!(ProptestConfig::with_cases(10), |(steps in prop::collection::vec(step, 0..6))| {
//!     let web = web.clone();
//!     Test::new().run(async move |cluster| {
//!         cluster.apply(&web);
//!         cluster.take(&steps).await;
//!     });
//! });
//! ```

use std::fmt;
use std::panic::Location;
use std::time::Duration;

use proptest::prelude::{Strategy, prop_oneof};
use proptest::sample::select;
use serde::Serialize;
use towtank_apiserver::{Json, Reason, Server};

use super::Cluster;
use super::faults::{code_of, duration_code, feed, whom};
use super::handle::{or_panic, to_json};
use crate::scenario::format::{self, Action, After, Delete, Fail, Span};
use crate::scenario::writes;

const MILLIS: &[u64] = &[0, 5, 20, 200, 2_000, 20_000];
const MOST_REPLICAS: i64 = 5;

/// One fault or edit, for [`Cluster::take`]. It is shown as what it does.
#[derive(Clone)]
pub struct Step {
    deed: Deed,
    /// How long the cluster then runs.
    then: Duration,
}

#[derive(Clone)]
enum Deed {
    Fault(Box<format::Step>),
    /// The workload as it was given, with a value at a path if that is not empty.
    Set(Json, &'static str, Json),
    Delete(Json),
}

fn times() -> impl Strategy<Value = Duration> + Clone {
    select(MILLIS).prop_map(Duration::from_millis)
}

fn steps(deeds: impl Strategy<Value = Deed> + Clone) -> impl Strategy<Value = Step> + Clone {
    (deeds, times()).prop_map(|(deed, then)| Step { deed, then })
}

/// The faults that a correct controller must survive, on these processes and their watches and writes of these kinds.
/// Each ends by itself, and may wait for one of the process's next writes.
///
/// # Panics
/// If either list is empty.
pub fn faults(processes: &[&str], kinds: &[&str]) -> impl Strategy<Value = Step> + Clone + use<> {
    let one_of = |words: &[&str]| select(words.iter().map(|word| word.to_string()).collect::<Vec<_>>());
    let parts = (0..5, one_of(processes), one_of(kinds), times(), 0..6_u32);
    steps(parts.prop_map(|(sort, process, kind, lasting, nth)| {
        let action = match sort {
            0 => Action::Restart(whom(&process)),
            1 => Action::Hold(feed(&process, &kind)),
            2 => Action::Disconnect(feed(&process, &kind)),
            3 => Action::Pause(whom(&process)),
            _ => Action::Fail(Fail { process: Some(process.clone()), kind: Some(kind), ..Fail::default() }),
        };
        let after = (nth > 0).then(|| After {
            process: Some(process),
            nth: Some(nth).filter(|nth| *nth > 1),
            ..After::default()
        });
        Deed::Fault(Box::new(format::Step { lasting: Some(Span(lasting)), after, ..action.into() }))
    }))
}

/// Edits to a workload, built-in or custom: setting `spec.replicas` from 0 to 5, changing the image, and deleting it.
/// The image is `spec.image` or that of the template's first container. Any edit creates the workload if it is gone.
#[track_caller]
pub fn edits<W: Serialize>(workload: &W) -> impl Strategy<Value = Step> + Clone + use<W> {
    let workload = to_json(workload);
    let has_replicas = workload["spec"]["replicas"].is_set()
        || ["Deployment", "ReplicaSet", "StatefulSet"].contains(&workload["kind"].str());
    let scaled = workload.clone();
    let updated = workload.clone();
    steps(prop_oneof![
        3 => (0..=MOST_REPLICAS).prop_map(move |count| Deed::Set(scaled.clone(), if has_replicas { "spec.replicas" } else { "" }, count.into())),
        3 => (1..=3_u32).prop_map(move |tag| with_tag(&updated, tag)),
        1 => proptest::strategy::Just(Deed::Delete(workload)),
    ])
}

fn with_tag(workload: &Json, tag: u32) -> Deed {
    const CONTAINERS: &str = "spec.template.spec.containers";
    let tagged =
        |image: &Json| Json::from(format!("{}:{tag}", image.str().rsplit_once(':').map_or(image.str(), |it| it.0)));
    let mut containers = workload.at(CONTAINERS).clone();
    match (workload.at("spec.image"), containers.items_mut().first_mut()) {
        (image @ Json::Str(_), _) => Deed::Set(workload.clone(), "spec.image", tagged(image)),
        (_, Some(first)) => {
            first.set("image", tagged(&first["image"]));
            Deed::Set(workload.clone(), CONTAINERS, containers)
        }
        _ => Deed::Set(workload.clone(), "", Json::Null),
    }
}

fn deletion_of(workload: &Json, server: &Server) -> towtank_apiserver::Result<towtank_apiserver::Request> {
    let text = |path| workload.at(path).as_str().map(String::from);
    let kind = workload["kind"].str().into();
    let name = text("metadata.name").or(Some(String::new()));
    let namespace = text("metadata.namespace");
    writes::delete(server, &Delete { kind, name, namespace, selector: None, cascade: None, grace_period: None })
        .remove(0)
}

impl Cluster {
    /// Takes steps that [`strategies`](self) have made, each with the time that it lets pass.
    #[track_caller]
    pub fn take<'a>(&'a self, steps: &'a [Step]) -> impl Future<Output = ()> + 'a {
        let caller = Location::caller();
        async move {
            for Step { deed, then } in steps {
                or_panic(self.do_deed(deed, caller).map_err(|why| format!("{caller}: {why}")));
                self.stage.clone().advance(*then, caller).await;
            }
        }
    }

    fn do_deed(&self, deed: &Deed, caller: &'static Location) -> Result<(), String> {
        let written = match deed {
            Deed::Fault(fault) => return self.stage.inject(caller, fault).map_err(|error| error.to_string()),
            Deed::Set(workload, path, value) => {
                let mut edited = workload.clone();
                if !path.is_empty() {
                    *edited.at_mut(path) = value.clone();
                }
                self.stage.write(caller, |server| writes::apply(server, &edited))
            }
            Deed::Delete(workload) => match self.stage.write(caller, |server| deletion_of(workload, server)) {
                Err(status) if status.is(Reason::NotFound) => Ok(()),
                written => written,
            },
        };
        written.map_err(|status| format!("the server refused this with {status}"))
    }
}

impl fmt::Debug for Deed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = |workload: &Json| format!("{} {}", workload["kind"].str(), workload.at("metadata.name").str());
        match self {
            Deed::Fault(fault) => f.write_str(&code_of(fault)),
            Deed::Set(workload, "", _) => write!(f, "apply {};", name(workload)),
            Deed::Set(workload, path, value) => write!(f, "apply {} with {path} = {value};", name(workload)),
            Deed::Delete(workload) => write!(f, "delete {};", name(workload)),
        }
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.deed.fmt(f)?;
        if self.then.is_zero() { Ok(()) } else { write!(f, " cluster.advance({}).await;", duration_code(self.then)) }
    }
}
