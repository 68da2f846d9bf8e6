//! Faults as the methods of a test.

use std::panic::Location;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IntoDeserializer;
use towtank_apiserver::{Subresource, Verb};

use super::Cluster;
use super::handle::or_panic;
use crate::error::Error;
use crate::plan::{ClusterSpec, Fail, Fault, FaultChange, FaultStep, KindName, Pattern, Trigger};

/// Which requests are to [fail](Cluster::fail), or which a fault is to strike [after](Cluster::after).
///
/// Those for Events match only if their kind is named.
#[derive(Clone, Default)]
#[must_use]
pub struct Requests {
    /// By name, as there is no cluster yet to look it up in.
    sender: Option<String>,
    pattern: Pattern<KindName>,
    nth: Option<u32>,
    times: Option<u32>,
}

fn spelled<'a, T: Deserialize<'a>>(word: &str) -> Result<T, serde::de::value::Error> {
    T::deserialize(word.to_owned().into_deserializer())
}

impl Requests {
    /// Anyone's.
    pub fn any() -> Requests {
        Requests::default()
    }

    /// Those of an operator, another process, or one built-in controller.
    pub fn by(process: &str) -> Requests {
        Requests { sender: Some(process.into()), ..Requests::default() }
    }

    /// Only `get`, `list`, `watch`, `create`, `update`, `patch` or `delete`. Server-side apply is a `patch`.
    #[track_caller]
    pub fn verb(mut self, verb: &str) -> Requests {
        self.pattern.verb = Some(or_panic(spelled::<Verb>(verb)));
        self
    }

    /// Only those for this kind, spelled as for kubectl.
    pub fn kind(mut self, kind: &str) -> Requests {
        self.pattern.kind = Some(named(kind));
        self
    }

    /// Only those for objects of this name, in any namespace.
    pub fn name(mut self, name: &str) -> Requests {
        self.pattern.name = Some(name.into());
        self
    }

    /// Only writes of a status, be they updates or patches.
    pub fn status(mut self) -> Requests {
        self.pattern.subresource = Some(Subresource::Status);
        self
    }

    /// Only those for a subresource, such as `scale`.
    #[track_caller]
    pub fn subresource(mut self, subresource: &str) -> Requests {
        self.pattern.subresource = Some(or_panic(spelled(subresource)));
        self
    }

    /// Those of a [`Process`](crate::Process) to this URL, and none to the API server. A `*` stands for any characters.
    pub fn url(mut self, url: &str) -> Requests {
        self.pattern.url = Some(url.into());
        self
    }

    /// Not the next that matches, but the `nth` from now, counted from 1.
    pub fn nth(mut self, nth: u32) -> Requests {
        self.nth = Some(nth);
        self
    }

    /// Not one, but so many in a row. This is for failures alone.
    pub fn times(mut self, times: u32) -> Requests {
        self.times = Some(times);
        self
    }

    pub(super) fn trigger(&self, cluster: &ClusterSpec) -> Result<Trigger<KindName>, Error> {
        let sender = self.sender.as_deref().map(|name| cluster.target_named(name)).transpose()?;
        Trigger::checked(Pattern { sender, ..self.pattern.clone() }, self.nth)
    }

    fn failing(&self, cluster: &ClusterSpec, code: Option<u16>, committed: bool) -> Result<Fault<KindName>, Error> {
        Fail::checked(self.trigger(cluster)?, self.times, code, committed).map(Fault::Fail)
    }
}

pub(super) fn named(kind: &str) -> KindName {
    KindName::Spelled(kind.into())
}

/// # Faults
///
/// A process is an operator, `controller-manager`, `scheduler`, or a kubelet such as `node-0`.
/// A fault lasts until it is undone or the test ends.
impl Cluster {
    /// A handle whose faults wait, and strike just after this request succeeds. Without a verb it is any write.
    #[must_use = "only the faults that are made through the result wait"]
    #[track_caller]
    pub fn after(&self, request: Requests) -> Cluster {
        assert!(request.times.is_none(), "`after` takes `nth`, not `times`");
        Cluster { after: Some(request), ..self.clone() }
    }

    /// A handle whose faults undo themselves after this long.
    #[must_use = "only the faults that are made through the result end by themselves"]
    pub fn lasting(&self, time: Duration) -> Cluster {
        Cluster { lasting: Some(time), ..self.clone() }
    }

    /// Answers matching requests with this HTTP code, and does not carry them out.
    #[track_caller]
    pub fn fail(&self, requests: Requests, code: u16) {
        self.inject(|cluster| requests.failing(cluster, Some(code), false));
    }

    /// Carries matching writes out, and answers them with 500.
    #[track_caller]
    pub fn lose_reply(&self, requests: Requests) {
        self.inject(|cluster| requests.failing(cluster, None, true));
    }

    /// Keeps the lists and watch events of one kind from a process, in order.
    #[track_caller]
    pub fn hold(&self, process: &str, kind: &str) {
        self.inject(|cluster| Ok(Fault::Hold(cluster.process_named(process)?, named(kind))));
    }

    /// Undoes [`hold`](Cluster::hold).
    #[track_caller]
    pub fn release(&self, process: &str, kind: &str) {
        self.undo(|cluster| Ok(Fault::Hold(cluster.process_named(process)?, named(kind))));
    }

    /// Breaks a process's watches of one kind with 410, so that it misses events and must list again.
    #[track_caller]
    pub fn disconnect(&self, process: &str, kind: &str) {
        self.inject(|cluster| Ok(Fault::Disconnect(cluster.process_named(process)?, named(kind))));
    }

    /// Ends a process's watches of one kind without an error, so that it resumes them from the last event that it had.
    #[track_caller]
    pub fn interrupt(&self, process: &str, kind: &str) {
        self.inject(|cluster| Ok(Fault::Interrupt(cluster.process_named(process)?, named(kind))));
    }

    /// Stops a process at once, and drops every task that it has spawned.
    #[track_caller]
    pub fn crash(&self, process: &str) {
        self.inject(|cluster| cluster.process_named(process).map(Fault::Crash));
    }

    /// Undoes [`crash`](Cluster::crash).
    #[track_caller]
    pub fn start(&self, process: &str) {
        self.undo(|cluster| cluster.process_named(process).map(Fault::Crash));
    }

    /// Crashes a process, and starts it again.
    #[track_caller]
    pub fn restart(&self, process: &str) {
        self.change(|cluster| Ok(FaultChange::restart(cluster.process_named(process)?, self.lasting)));
    }

    /// Makes a process or one built-in controller stand still, with its memory.
    #[track_caller]
    pub fn pause(&self, process: &str) {
        self.inject(|cluster| cluster.target_named(process).map(Fault::Pause));
    }

    /// Undoes [`pause`](Cluster::pause).
    #[track_caller]
    pub fn resume(&self, process: &str) {
        self.undo(|cluster| cluster.target_named(process).map(Fault::Pause));
    }

    /// Cuts a process off from the server, altogether or for one kind. Its requests hang, and time out after 45 s.
    #[track_caller]
    pub fn partition(&self, process: &str, kind: Option<&str>) {
        self.inject(|cluster| Ok(Fault::Partition(cluster.process_named(process)?, kind.map(named))));
    }

    /// Undoes every [`partition`](Cluster::partition) of a process.
    #[track_caller]
    pub fn repair(&self, process: &str) {
        self.undo(|cluster| Ok(Fault::Partition(cluster.process_named(process)?, None)));
    }

    /// Stops the watch cache of `apiserver-0` or `apiserver-1`. Reads there that accept old data get old data.
    #[track_caller]
    pub fn freeze(&self, server: &str) {
        self.inject(|cluster| cluster.server_named(server).map(Fault::Freeze));
    }

    /// Undoes [`freeze`](Cluster::freeze).
    #[track_caller]
    pub fn thaw(&self, server: &str) {
        self.undo(|cluster| cluster.server_named(server).map(Fault::Freeze));
    }

    /// Connects a process to that server. All begin at `apiserver-0`.
    #[track_caller]
    pub fn route(&self, process: &str, server: &str) {
        self.inject(|cluster| Ok(Fault::Route(cluster.sender_named(process)?, cluster.server_named(server)?)));
    }

    #[track_caller]
    fn inject(&self, fault: impl FnOnce(&ClusterSpec) -> Result<Fault<KindName>, Error>) {
        self.change(|cluster| Ok(FaultChange::Inject(fault(cluster)?, self.lasting)));
    }

    #[track_caller]
    fn undo(&self, fault: impl FnOnce(&ClusterSpec) -> Result<Fault<KindName>, Error>) {
        self.change(|cluster| fault(cluster).map(FaultChange::Undo));
    }

    #[track_caller]
    fn change(&self, change: impl FnOnce(&ClusterSpec) -> Result<FaultChange<KindName>, Error>) {
        let cluster = self.body.driver.cluster.spec();
        let change = or_panic(change(cluster));
        let is_undo = matches!(change, FaultChange::Undo(_));
        assert!(!(is_undo && self.lasting.is_some()), "`{}` cannot be `lasting`", change.step_name());
        let after = or_panic(self.after.as_ref().map(|requests| requests.trigger(cluster)).transpose());
        or_panic(self.body.inject(Location::caller(), &FaultStep { change, after }));
    }
}
