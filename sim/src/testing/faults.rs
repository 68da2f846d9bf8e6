//! Faults as methods, and a fault as the code that makes it.

use std::fmt::Write;
use std::panic::Location;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IntoDeserializer;
use towtank_apiserver::{Subresource, Verb};

use super::Cluster;
use super::handle::or_panic;
use crate::scenario::format::{Action, After, Fail, Feed, Link, Route, Span, Step, WhichServer, Whom};

/// Which requests are to [fail](Cluster::fail), or which a fault is to strike [after](Cluster::after).
///
/// Those for Events match only if their kind is named.
#[derive(Clone, Default)]
#[must_use]
pub struct Requests {
    which: After,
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
        Requests { which: After { process: Some(process.into()), ..After::default() }, times: None }
    }

    /// Only `get`, `list`, `watch`, `create`, `update`, `patch` or `delete`. Server-side apply is a `patch`.
    #[track_caller]
    pub fn verb(mut self, verb: &str) -> Requests {
        self.which.verb = Some(or_panic(spelled(verb)));
        self
    }

    /// Only those for this kind, spelled as for kubectl.
    pub fn kind(mut self, kind: &str) -> Requests {
        self.which.kind = Some(kind.into());
        self
    }

    /// Only those for objects of this name, in any namespace.
    pub fn name(mut self, name: &str) -> Requests {
        self.which.name = Some(name.into());
        self
    }

    /// Only writes of a status, be they updates or patches.
    pub fn status(mut self) -> Requests {
        self.which.subresource = Some(Subresource::Status);
        self
    }

    /// Only those for a subresource, such as `scale`.
    #[track_caller]
    pub fn subresource(mut self, subresource: &str) -> Requests {
        self.which.subresource = Some(or_panic(spelled(subresource)));
        self
    }

    /// Not the next that matches, but the `nth` from now, counted from 1.
    pub fn nth(mut self, nth: u32) -> Requests {
        self.which.nth = Some(nth);
        self
    }

    /// Not one, but so many in a row. This is for failures alone.
    pub fn times(mut self, times: u32) -> Requests {
        self.times = Some(times);
        self
    }

    fn failing(self, code: Option<u16>, committed: bool) -> Action {
        let Requests { which: After { process, verb, kind, name, subresource, nth }, times } = self;
        Action::Fail(Fail { process, verb, kind, name, subresource, code, nth, times, committed })
    }
}

pub(super) fn feed(process: &str, kind: &str) -> Feed {
    Feed { process: process.into(), kind: kind.into() }
}

pub(super) fn whom(process: &str) -> Whom {
    Whom { process: process.into() }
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
        self.inject(requests.failing(Some(code), false));
    }

    /// Carries matching writes out, and answers them with 500.
    #[track_caller]
    pub fn lose_reply(&self, requests: Requests) {
        self.inject(requests.failing(None, true));
    }

    /// Keeps the lists and watch events of one kind from a process, in order.
    #[track_caller]
    pub fn hold(&self, process: &str, kind: &str) {
        self.inject(Action::Hold(feed(process, kind)));
    }

    /// Undoes [`hold`](Cluster::hold).
    #[track_caller]
    pub fn release(&self, process: &str, kind: &str) {
        self.inject(Action::Release(feed(process, kind)));
    }

    /// Breaks a process's watches of one kind with 410, so that it misses events and must list again.
    #[track_caller]
    pub fn disconnect(&self, process: &str, kind: &str) {
        self.inject(Action::Disconnect(feed(process, kind)));
    }

    /// Stops a process at once, and drops every task that it has spawned.
    #[track_caller]
    pub fn crash(&self, process: &str) {
        self.inject(Action::Crash(whom(process)));
    }

    /// Undoes [`crash`](Cluster::crash).
    #[track_caller]
    pub fn start(&self, process: &str) {
        self.inject(Action::Start(whom(process)));
    }

    /// Crashes a process, and starts it again.
    #[track_caller]
    pub fn restart(&self, process: &str) {
        self.inject(Action::Restart(whom(process)));
    }

    /// Makes a process or one built-in controller stand still, with its memory.
    #[track_caller]
    pub fn pause(&self, process: &str) {
        self.inject(Action::Pause(whom(process)));
    }

    /// Undoes [`pause`](Cluster::pause).
    #[track_caller]
    pub fn resume(&self, process: &str) {
        self.inject(Action::Resume(whom(process)));
    }

    /// Cuts a process off from the server, altogether or for one kind. Its requests hang, and time out after 45 s.
    #[track_caller]
    pub fn partition(&self, process: &str, kind: Option<&str>) {
        self.inject(Action::Partition(Link { process: process.into(), kind: kind.map(String::from) }));
    }

    /// Undoes every [`partition`](Cluster::partition) of a process.
    #[track_caller]
    pub fn repair(&self, process: &str) {
        self.inject(Action::Repair(Link { process: process.into(), kind: None }));
    }

    /// Stops the watch cache of `apiserver-0` or `apiserver-1`. Reads there that accept old data get old data.
    #[track_caller]
    pub fn freeze(&self, server: &str) {
        self.inject(Action::Freeze(WhichServer { server: server.into() }));
    }

    /// Undoes [`freeze`](Cluster::freeze).
    #[track_caller]
    pub fn thaw(&self, server: &str) {
        self.inject(Action::Thaw(WhichServer { server: server.into() }));
    }

    /// Connects a process to that server. All begin at `apiserver-0`.
    #[track_caller]
    pub fn route(&self, process: &str, server: &str) {
        self.inject(Action::Route(Route { process: process.into(), to: server.into() }));
    }

    #[track_caller]
    fn inject(&self, action: Action) {
        let after = self.after.clone().map(|requests| requests.which);
        let step = Step { after, lasting: self.lasting.map(Span), ..action.into() };
        assert!(!(step.is_undoing() && step.lasting.is_some()), "`{}` cannot be `lasting`", step.action.name());
        or_panic(self.stage.inject(Location::caller(), &step));
    }
}

/// The statement that makes a fault.
pub(super) fn code_of(fault: &Step) -> String {
    let after = fault.after.iter().map(|which| format!(".after({})", requests_code(which, None)));
    let lasting = fault.lasting.iter().map(|Span(time)| format!(".lasting({})", duration_code(*time)));
    let name = fault.action.name();
    let call = match fault.action.clone() {
        Action::Hold(Feed { process, kind }) | Action::Disconnect(Feed { process, kind }) => {
            format!("{name}({process:?}, {kind:?})")
        }
        Action::Restart(Whom { process }) | Action::Pause(Whom { process }) => format!("{name}({process:?})"),
        Action::Partition(Link { process, kind }) => format!("{name}({process:?}, {kind:?})"),
        Action::Freeze(WhichServer { server }) => format!("{name}({server:?})"),
        Action::Route(Route { process, to }) => format!("{name}({process:?}, {to:?})"),
        Action::Fail(Fail { process, verb, kind, name, subresource, code, nth, times, committed }) => {
            let requests = requests_code(&After { process, verb, kind, name, subresource, nth }, times);
            if committed {
                format!("lose_reply({requests})")
            } else {
                format!("fail({requests}, {})", code.unwrap_or(500))
            }
        }
        _ => format!("{name}(…)"),
    };
    format!("cluster{}.{call};", after.chain(lasting).collect::<String>())
}

pub(super) fn duration_code(time: Duration) -> String {
    match time.subsec_millis() {
        0 => format!("Duration::from_secs({})", time.as_secs()),
        _ => format!("Duration::from_millis({})", time.as_millis()),
    }
}

fn requests_code(After { process, verb, kind, name, subresource, nth }: &After, times: Option<u32>) -> String {
    let mut code = process.as_ref().map_or("Requests::any()".into(), |process| format!("Requests::by({process:?})"));
    let words = [
        ("verb", verb.map(Verb::name)),
        ("kind", kind.as_deref()),
        ("name", name.as_deref()),
        ("subresource", subresource.map(Subresource::name)),
    ];
    for (method, word) in words {
        word.into_iter().for_each(|word| _ = write!(code, ".{method}({word:?})"));
    }
    for (method, count) in [("nth", *nth), ("times", times)] {
        count.into_iter().for_each(|count| _ = write!(code, ".{method}({count})"));
    }
    code
}
