//! An operator that is a program of its own, as a guest. Starting it and talking to it are left to a [`Launcher`].

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use futures_channel::oneshot;
use rustc_hash::FxBuildHasher;
use serde::Serialize;
use towtank_apiserver::{Answer, CallOut, Credential, Time};

use super::Connection;
use crate::cluster::{Ending, Endpoint, Guest, News, Program, WatchTerms};
use crate::plan::{Actor, Command, Operator, ProcessId};
use crate::text::inert;

/// Whose clock a program goes by.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pace {
    /// The run's.
    Lockstep,
    /// The machine's.
    WallClock,
}

/// What starts programs.
pub trait Launcher: Send + Sync {
    /// Fails if there is no such program.
    fn pace_of(&self, command: &Command) -> Result<Pace, String>;

    /// Begins one life of an operator.
    fn launch(&self, launch: Launch) -> Result<Box<dyn Child>, String>;

    /// Whether what is launched now is to have its output printed, beside its place in the trace.
    fn echoes(&self) -> bool {
        false
    }
}

/// What one life of an operator begins with.
pub struct Launch<'a> {
    /// As faults name it.
    pub process: &'static str,
    /// How often it has been started before.
    pub life: u32,
    /// What to run.
    pub command: &'a Command,
    /// The variables that the scenario sets.
    pub env: &'a BTreeMap<String, String>,
    /// The one that its pod would be in.
    pub namespace: &'a str,
    /// Its way to the cluster.
    pub connection: Connection,
    /// Of all that it draws.
    pub seed: u64,
    /// By the cluster's clock.
    pub now: Time,
    /// Whether this is the run that the user has asked for, and not one that is made to judge or explain it.
    pub is_reported: bool,
}

/// A program that is running. To drop it is to kill it. The defaults suit one on the wall clock.
pub trait Child {
    /// Brings its clock up to the cluster's, and runs it until it has dealt with all that it has been sent.
    fn run(&mut self, _now: Time) {}

    /// Lets its timers run up to the limit. It stops sooner if it has something to say, and then says when.
    fn run_ahead(&mut self, _now: Time, _limit: Time) -> Option<Time> {
        None
    }

    /// Whether `run_ahead` only tells when its next timer is due, and runs nothing.
    fn knows_its_timers(&self) -> bool {
        false
    }

    /// Posts a review to one of its ports.
    fn call(&mut self, call_out: CallOut, port: u16, answer_to: oneshot::Sender<Answer>);

    /// What it has had to tell since it was last asked.
    fn take_news(&mut self) -> Vec<News>;

    /// It may be told the same twice.
    fn set_paused(&mut self, _is_paused: bool) {}
}

pub(crate) struct ProcessGuest {
    child: RefCell<Option<Box<dyn Child>>>,
    /// Why there is no child, until that has been told.
    failure: RefCell<Option<String>>,
    ports: BTreeMap<String, u16>,
    /// The name under which its output is printed, if it is.
    echo: Option<&'static str>,
}

impl ProcessGuest {
    /// What starts one replica of an operator, or a program of Kubernetes' own.
    pub(crate) fn program(
        launcher: Arc<dyn Launcher>,
        operator: &Operator,
        (id, process): (ProcessId, &'static str),
        seed: u64,
        is_reported: bool,
    ) -> Program {
        let own = operator.clone();
        let mut program = Program::new(Actor::guest(id), move |endpoint| {
            // Two lives that drew the same would take each other's names and leases for their own.
            let seed = FxBuildHasher.hash_one((seed, process, endpoint.life));
            ProcessGuest::start(&*launcher, &own, process, seed, is_reported, endpoint)
        });
        program.replica_of = operator.name();
        program.webhooks = operator.webhooks.keys().map(|target| target.as_str().into()).collect();
        program.credential = operator.account.clone().map_or(program.credential, Credential::Account);
        program
    }

    fn start(
        launcher: &dyn Launcher,
        operator: &Operator,
        process: &'static str,
        seed: u64,
        is_reported: bool,
        endpoint: Endpoint,
    ) -> ProcessGuest {
        let command = endpoint.upgraded_to.clone().unwrap_or_else(|| operator.command.clone());
        let Endpoint { life, now, .. } = endpoint;
        let driver = std::thread::current();
        let launched = launcher.launch(Launch {
            process,
            life,
            command: &command,
            env: &operator.env,
            namespace: operator.namespace(),
            connection: Connection::new(endpoint, WatchTerms::OF_OPERATORS, move || driver.unpark()),
            seed,
            now,
            is_reported,
        });
        let failure = RefCell::new(launched.as_ref().err().cloned());
        ProcessGuest {
            child: RefCell::new(launched.ok()),
            failure,
            ports: operator.webhooks.clone(),
            echo: launcher.echoes().then_some(process),
        }
    }

    fn with_child<T>(&self, act: impl FnOnce(&mut dyn Child) -> T) -> Option<T> {
        self.child.borrow_mut().as_mut().map(|child| act(&mut **child))
    }
}

impl Guest for ProcessGuest {
    fn run(&self, now: Time) {
        self.with_child(|child| child.run(now));
    }

    fn run_ahead(&self, now: Time, limit: Time) -> Option<Time> {
        self.with_child(|child| child.run_ahead(now, limit))?
    }

    fn knows_its_timers(&self) -> bool {
        self.with_child(|child| child.knows_its_timers()) == Some(true)
    }

    /// To run one that has nothing to do costs nothing.
    fn is_due(&self, _: Time) -> bool {
        true
    }

    fn call(&self, call_out: CallOut, answer_to: oneshot::Sender<Answer>) {
        let port = call_out.destination.targets(&call_out.webhook).find_map(|target| self.ports.get(target.as_str()));
        if let Some(port) = port {
            self.with_child(|child| child.call(call_out, *port, answer_to));
        }
    }

    fn take_ending(&self) -> Option<Ending> {
        None
    }

    fn take_news(&self) -> Vec<News> {
        let news = self.with_child(|child| child.take_news());
        for (name, news) in self.echo.iter().flat_map(|name| news.iter().flatten().map(move |news| (name, news))) {
            if let News::Output(line) = news {
                println!("{name} | {}", inert(line));
            }
        }
        news.unwrap_or_else(|| Vec::from_iter(self.failure.take().map(News::Unusable)))
    }

    fn set_paused(&self, is_paused: bool) {
        self.with_child(|child| child.set_paused(is_paused));
    }

    fn stop(&self) {
        self.child.take();
    }
}
