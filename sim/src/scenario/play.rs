//! One run of a scenario's steps on a fresh cluster.

use std::rc::Rc;
use std::time::Duration;

use towtank_apiserver::{Key, Kind, Request, Server, Status};
use towtank_controllers::Bugs;
use towtank_controllers::leader_election::Lock;

use super::drain::drain;
use super::format::{Action, Expect, File, LockKind, Schedule, Step};
use super::orders::inject;
use super::{EXPECT, SETTLE, expect, selection, writes};
use crate::catalog::controllers_named;
use crate::cluster::{Cluster, Config, Latency, Stop};
use crate::input::{Error, Place};
use crate::invariants::{Checks, Custom, Moment, Violation};
use crate::report::busy;
use crate::trace::Happening;

const MAX_EVENTS: u64 = 1_000_000;
/// A quota limits nothing until its controller has counted, which on a cluster is before kubectl's next request.
const TIME_TO_COUNT: Duration = Duration::from_millis(25);

/// Why a run ended early.
pub(crate) enum Halt {
    Failed(Box<Violation>),
    BadInput(Error),
}

/// What a run needs to know beside the file.
#[derive(Clone, Copy)]
pub(crate) struct Manner {
    pub(crate) seed: u64,
    pub(crate) bugs: Bugs,
    pub(crate) keeps_trace: bool,
    /// Whether to go on when the server does not answer a write as its step says. No `expect` is checked after that.
    pub(crate) bears_surprises: bool,
}

/// A cluster whose run is over.
pub(crate) struct Played {
    pub(crate) cluster: Rc<Cluster>,
    pub(crate) violation: Option<Violation>,
    /// Of the step or the manifest at which it stopped, unless that was after the last.
    pub(crate) place: Option<Place>,
    steps_begun: usize,
    /// The steps that were answered otherwise than they say, each with the code of its refusal.
    surprises: Vec<(usize, Option<u16>)>,
}

struct Player<'a> {
    file: &'a File,
    cluster: Rc<Cluster>,
    place: Option<&'a Place>,
    steps_begun: usize,
    surprises: Option<Vec<(usize, Option<u16>)>>,
}

/// A fresh cluster, with the invariants that the file asks for.
pub(crate) fn cluster_for(file: &File, manner: &Manner) -> Result<Rc<Cluster>, Error> {
    let spec = &file.cluster;
    let lock = if matches!(spec.leader_election, Some(LockKind::ConfigMap)) { Lock::ConfigMap } else { Lock::Lease };
    let cluster = Cluster::new(Config {
        seed: manner.seed,
        bugs: manner.bugs,
        nodes: spec.nodes,
        pod_network: spec.pod_network().map_err(Error::new)?,
        has_storage: spec.storage,
        controller_managers: spec.controller_managers,
        lock: spec.has_election().then_some(lock),
        controllers: controllers_named(&spec.controllers)?,
        latency: if file.schedule == Schedule::Calm { Latency::Even } else { Latency::Random },
        keeps_whole_trace: manner.keeps_trace,
        max_events: file.max_events.unwrap_or(MAX_EVENTS),
        ..Config::default()
    });
    add_invariants(file, &mut cluster.world().checks);
    Ok(Rc::new(cluster))
}

fn add_invariants(file: &File, checks: &mut Checks) {
    checks.add_built_in(|name| !file.ignore.iter().any(|ignored| ignored == name));
    for own in &file.invariants {
        for (moment, condition) in [(Moment::Always, &own.always), (Moment::AtRest, &own.at_rest)] {
            let selection = selection(&own.kind, &own.namespace, &None, &own.selector);
            if let Some(condition) = condition.clone() {
                checks.add(&own.name, Custom::new(selection, condition, moment));
            }
        }
    }
}

pub(crate) fn play(file: &File, manner: &Manner) -> Result<Played, Error> {
    play_on(cluster_for(file, manner)?, file, manner)
}

pub(crate) fn play_on(cluster: Rc<Cluster>, file: &File, manner: &Manner) -> Result<Played, Error> {
    let mut player =
        Player { file, cluster, place: None, steps_begun: 0, surprises: manner.bears_surprises.then(Vec::new) };
    let violation = match player.play() {
        Ok(()) => None,
        Err(Halt::Failed(violation)) => Some(*violation),
        Err(Halt::BadInput(error)) => {
            let place = player.place.or(file.steps.iter().rev().find_map(|step| step.place.as_ref()));
            return Err(place.into_iter().fold(error, Error::at));
        }
    };
    let Player { cluster, place, steps_begun, surprises, .. } = player;
    Ok(Played { cluster, violation, place: place.cloned(), steps_begun, surprises: surprises.unwrap_or_default() })
}

/// Undoes every fault, lets the cluster settle, and checks what must hold at rest.
pub(crate) fn finish(cluster: &Cluster) -> Result<(), Halt> {
    cluster.heal();
    cluster.settle().map_err(|stop| Halt::at(stop, cluster))?;
    cluster.check_at_rest().map_err(Halt::Failed)?;
    let world = &mut *cluster.world();
    world.notes.extend(world.checks.idle().map(|name| format!("the invariant {name} never selected an object")));
    Ok(())
}

impl Halt {
    pub(crate) fn at(stop: Stop, cluster: &Cluster) -> Halt {
        match stop {
            Stop::Violated(violation) => Halt::Failed(violation),
            Stop::Busy => Halt::Failed(busy(cluster).of(SETTLE)),
            Stop::Unsupported(why) => Halt::BadInput(Error::new(why)),
        }
    }
}

impl Played {
    /// Of a run that something other than a file has driven.
    pub(crate) fn new(cluster: Rc<Cluster>, violation: Option<Violation>, place: Option<Place>) -> Played {
        Played { cluster, violation, place, steps_begun: 0, surprises: Vec::new() }
    }

    /// Makes the file say what happened, so that it runs the same way without bearing surprises.
    pub(crate) fn bring_in_line(&self, file: &mut File) {
        file.steps.truncate(self.steps_begun);
        self.surprises.iter().for_each(|(index, code)| file.steps[*index].refused = *code);
        if let Some((first, _)) = self.surprises.first() {
            file.steps.extract_if(*first.., |step| matches!(step.action, Action::Expect(_))).for_each(drop);
        }
    }
}

impl<'a> Player<'a> {
    fn play(&mut self) -> Result<(), Halt> {
        for step in &self.file.steps {
            (self.place, self.steps_begun) = (step.place.as_ref(), self.steps_begun + 1);
            self.cluster.world().record(Happening::Step(self.steps_begun));
            self.take(step)?;
        }
        self.place = None;
        finish(&self.cluster)
    }

    fn take(&mut self, step: &'a Step) -> Result<(), Halt> {
        match &step.action {
            Action::Apply(manifests) => manifests.iter().try_for_each(|manifest| {
                self.place = manifest.place.as_ref();
                self.write(step, self.look(|server| writes::apply(server, &manifest.object)))?;
                if manifest.object["kind"].str() == Kind::RESOURCE_QUOTA.name {
                    self.advance(TIME_TO_COUNT)
                } else {
                    Ok(())
                }
            }),
            Action::Patch(patch) => self.write(step, self.look(|server| writes::patch(server, patch))),
            Action::Scale(scale) => self.write(step, self.look(|server| writes::scale(server, scale))),
            Action::Delete(delete) => self.write_each(step, self.look(|server| writes::delete(server, delete))),
            Action::Evict(evict) => self.write_each(step, self.look(|server| writes::evict(server, evict))),
            Action::Drain(node) => match drain(&self.cluster, node) {
                Ok(refusal) => self.judge_answer(step, refusal),
                Err(stop) => self.outcome(Err(stop)),
            },
            Action::Load(load) => {
                if !self.look(|server| writes::has_reader(server, load)) {
                    self.note(&format!("no autoscaler in this step's namespace reads the metric {}", load.metric));
                }
                self.write(step, self.look(|server| writes::load(server, load)))
            }
            Action::Settle => self.outcome(self.cluster.settle()),
            Action::Advance(span) => self.advance(span.0),
            Action::Expect(wanted) => self.expect(wanted),
            _ => inject(&self.cluster, &self.file.cluster, step).map_err(Halt::BadInput),
        }
    }

    fn advance(&self, time: Duration) -> Result<(), Halt> {
        let end = self.cluster.world().now + time;
        self.outcome(self.cluster.run_until(end))
    }

    fn look<T>(&self, at: impl FnOnce(&Server) -> T) -> T {
        at(&self.cluster.world().server)
    }

    fn write(&mut self, step: &Step, request: towtank_apiserver::Result<Request>) -> Result<(), Halt> {
        let refusal = request.and_then(|request| self.cluster.request(request)).err();
        let answered = self.judge_answer(step, refusal);
        self.outcome(self.cluster.check()).and(answered)
    }

    fn judge_answer(&mut self, step: &Step, refusal: Option<Status>) -> Result<(), Halt> {
        let code = refusal.as_ref().map(|status| status.code);
        let Some(surprises) = self.surprises.as_mut().filter(|_| code != step.refused) else {
            return Err(mistake(match (refusal, step.refused) {
                (Some(status), None) => format!("the server refused this with {status}"),
                (Some(status), Some(wanted)) if status.code != wanted => {
                    format!("the server should have refused this with {wanted}, and did with {status}")
                }
                (None, Some(wanted)) => format!("the server should have refused this with {wanted}, and accepted it"),
                _ => return Ok(()),
            }));
        };
        surprises.push((self.steps_begun - 1, code));
        Ok(())
    }

    fn write_each(&mut self, step: &Step, requests: Vec<towtank_apiserver::Result<Request>>) -> Result<(), Halt> {
        if requests.is_empty() {
            self.note(&format!("this `{}` selected nothing", step.action.name()));
            return self.judge_answer(step, None);
        }
        requests.into_iter().try_for_each(|request| self.write(step, request))
    }

    fn expect(&self, wanted: &Expect) -> Result<(), Halt> {
        if self.surprises.as_ref().is_some_and(|surprises| !surprises.is_empty()) {
            return Ok(());
        }
        if let Some(namespace) = wanted.namespace.as_deref().filter(|it| !self.has_heard_of(it)) {
            self.note(&format!("there is no namespace {namespace}"));
        }
        let verdict = self.look(|server| expect::check(wanted, server));
        if verdict.is_err()
            && self.file.steps[..self.steps_begun]
                .iter()
                .rfind(|it| it.action.name() != EXPECT)
                .is_some_and(Step::is_write)
        {
            self.note("no time has passed since the last write; a `settle` lets the controllers act");
        }
        verdict.map_err(|violation| Halt::Failed(violation.of(EXPECT)))
    }

    fn has_heard_of(&self, namespace: &str) -> bool {
        let mut applied = self.file.steps.iter().flat_map(Step::manifests).map(|it| &it.object["metadata"]);
        self.look(|server| server.peek(Kind::NAMESPACE, &Key::cluster(namespace)).is_some())
            || applied.any(|it| it["name"].str() == namespace || it["namespace"].str() == namespace)
    }

    fn note(&self, text: &str) {
        self.cluster.world().notes.extend(self.place.map(|place| format!("{place}: {text}")));
    }

    fn outcome(&self, result: Result<(), Stop>) -> Result<(), Halt> {
        result.map_err(|stop| Halt::at(stop, &self.cluster))
    }
}

fn mistake(message: String) -> Halt {
    Halt::Failed(Box::new(Violation { invariant: EXPECT.into(), message, is_mistake: true, ..Violation::default() }))
}
