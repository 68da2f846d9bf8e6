//! One run of a scenario's steps on a fresh cluster.

use towtank_apiserver::{Request, Server};
use towtank_controllers::Bugs;
use towtank_controllers::leader_election::Lock;

use super::format::{Action, LockKind, Step};
use super::orders::Names;
use super::{EXPECT, Options, SETTLE, Scenario, expect, selection, writes};
use crate::cluster::{Cluster, Config, Stop};
use crate::input::{Error, Place};
use crate::invariants::{Custom, Moment, Violation};
use crate::report::{Run, busy};
use crate::trace::Happening;

const MAX_EVENTS: u64 = 1_000_000;

/// Why a run ended early.
enum Halt {
    Failed(Box<Violation>),
    BadInput(Error),
}

struct Player<'a> {
    scenario: &'a Scenario,
    cluster: Cluster,
    /// Of the step, or the manifest, that is being carried out.
    place: Option<&'a Place>,
}

pub(super) fn play(scenario: &Scenario, seed: u64, bugs: Bugs, options: &Options) -> Result<Run, Error> {
    let shape = &scenario.file.cluster;
    let cluster = Cluster::new(Config {
        seed,
        bugs,
        nodes: shape.nodes,
        controller_managers: shape.controller_managers,
        lock: match shape.leader_election {
            Some(LockKind::ConfigMap) => Some(Lock::ConfigMap),
            lock => (lock.is_some() || shape.controller_managers > 1).then_some(Lock::Lease),
        },
        controllers: scenario.plan.controllers.clone(),
        keeps_whole_trace: options.keeps_trace,
        max_events: scenario.file.max_events.unwrap_or(MAX_EVENTS),
        ..Config::default()
    });
    let mut player = Player { scenario, cluster, place: None };
    player.add_invariants();
    let violation = match player.play() {
        Ok(()) => None,
        Err(Halt::Failed(violation)) => Some(*violation),
        Err(Halt::BadInput(error)) => {
            let place = player.place.or(scenario.file.steps.last().and_then(|step| step.place.as_ref()));
            return Err(place.into_iter().fold(error, Error::at));
        }
    };
    Ok(Run::of(&player.cluster, violation, player.place))
}

impl<'a> Player<'a> {
    fn add_invariants(&self) {
        let (file, checks) = (&self.scenario.file, &mut self.cluster.world().checks);
        checks.add_built_in(|name| !file.ignore.iter().any(|ignored| ignored == name));
        for own in &file.invariants {
            for (moment, condition) in [(Moment::Always, &own.always), (Moment::AtRest, &own.at_rest)] {
                let selection = selection(&own.kind, &own.namespace, &None, &own.selector);
                if let Some(condition) = condition.clone() {
                    checks.add(&own.name, Custom { selection, condition, moment });
                }
            }
        }
    }

    fn play(&mut self) -> Result<(), Halt> {
        for (step, number) in self.scenario.file.steps.iter().zip(1..) {
            self.place = step.place.as_ref();
            self.cluster.world().record(Happening::Step(number));
            self.take(step)?;
        }
        self.place = None;
        self.cluster.heal();
        self.outcome(self.cluster.settle())?;
        self.cluster.check_at_rest().map_err(Halt::Failed)
    }

    fn take(&mut self, step: &'a Step) -> Result<(), Halt> {
        match &step.action {
            Action::Apply(manifests) => manifests.iter().try_for_each(|manifest| {
                self.place = manifest.place.as_ref();
                self.write(step, self.look(|server| writes::apply(server, &manifest.object)))
            }),
            Action::Patch(patch) => self.write(step, self.look(|server| writes::patch(server, patch))),
            Action::Scale(scale) => self.write(step, self.look(|server| writes::scale(server, scale))),
            Action::Delete(delete) => {
                let requests = self.look(|server| writes::delete(server, delete));
                if requests.is_empty() && step.refused.is_some() {
                    return Err(unexpected("the server should have refused this, but it selects nothing".into()));
                } else if requests.is_empty() {
                    self.cluster
                        .world()
                        .notes
                        .extend(self.place.map(|place| format!("the `delete` at {place} selected nothing")));
                }
                requests.into_iter().try_for_each(|request| self.write(step, request))
            }
            Action::Settle => self.outcome(self.cluster.settle()),
            Action::Advance(span) => {
                let end = self.cluster.world().now + span.0;
                self.outcome(self.cluster.run_until(end))
            }
            Action::Expect(wanted) => {
                self.look(|server| expect::check(wanted, server)).map_err(|it| Halt::Failed(it.of(EXPECT)))
            }
            _ => self.inject(step).map_err(Halt::BadInput),
        }
    }

    fn look<T>(&self, at: impl FnOnce(&Server) -> T) -> T {
        at(&self.cluster.world().server)
    }

    fn write(&self, step: &Step, request: towtank_apiserver::Result<Request>) -> Result<(), Halt> {
        let refusal = request.and_then(|request| self.cluster.request(request)).err();
        self.outcome(self.cluster.check())?;
        Err(unexpected(match (refusal, step.refused) {
            (None, None) => return Ok(()),
            (Some(status), Some(code)) if status.code == code => return Ok(()),
            (Some(status), None) => format!("the server refused this with {status}"),
            (Some(status), Some(code)) => {
                format!("the server should have refused this with {code}, and did with {status}")
            }
            (None, Some(code)) => format!("the server should have refused this with {code}, and accepted it"),
        }))
    }

    fn inject(&self, step: &Step) -> Result<(), Error> {
        let kind = |text: &str| {
            let kind = self.look(|server| server.registry().spelled(text).map(|resource| resource.kind));
            kind.ok_or_else(|| Error::new(format!("the kind `{text}` is not defined until a later step")))
        };
        match (Names { cluster: &self.scenario.file.cluster, kind: &kind }).order(step)? {
            Some((order, Some(trigger))) => self.cluster.arm(trigger, order),
            Some((order, None)) => self.cluster.carry_out(order),
            None => {}
        }
        Ok(())
    }

    fn outcome(&self, result: Result<(), Stop>) -> Result<(), Halt> {
        result.map_err(|stop| match stop {
            Stop::Violated(violation) => Halt::Failed(violation),
            Stop::Busy => Halt::Failed(busy(&self.cluster).of(SETTLE)),
            Stop::Unsupported(why) => Halt::BadInput(Error::new(why)),
        })
    }
}

fn unexpected(message: String) -> Halt {
    Halt::Failed(Violation::about([], message).of(EXPECT))
}
