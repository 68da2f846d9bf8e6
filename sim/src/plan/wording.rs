//! Faults in words, for reports. Nothing reads these back.

use std::fmt;
use std::time::Duration;

use towtank_apiserver::{Verb, format_duration};

use super::{Fail, Fault, FaultChange, KindName, Pattern};

impl<K> FaultChange<K> {
    /// The name of the step that makes it, which is also that of the method in a test.
    pub(crate) fn step_name(&self) -> &'static str {
        let (injecting, undoing) = match self.fault() {
            Fault::Crash(_) if matches!(self, FaultChange::Inject(_, Some(_))) => return "restart",
            Fault::Hold(..) => ("hold", "release"),
            Fault::Disconnect(..) => ("disconnect", "reconnect"),
            Fault::Interrupt(..) => ("interrupt", "stop interrupting"),
            Fault::Crash(_) => ("crash", "start"),
            Fault::Pause(_) => ("pause", "resume"),
            Fault::Partition(..) => ("partition", "repair"),
            Fault::Freeze(_) => ("freeze", "thaw"),
            // No step undoes these two, nor a `disconnect` or an `interrupt`, but a story says when they end.
            Fault::Route(..) => ("route", "stop routing"),
            Fault::Fail(_) => ("fail", "stop failing"),
        };
        if matches!(self, FaultChange::Undo(_)) { undoing } else { injecting }
    }
}

/// Such as `hold the Pod events of scheduler for 5s`.
impl fmt::Display for FaultChange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let verb = match self {
            // The story has a line of its own for the start, when that comes later.
            FaultChange::Inject(Fault::Crash(_), lasting) if *lasting != Some(Duration::ZERO) => "crash",
            _ => self.step_name(),
        };
        match self.fault() {
            Fault::Hold(process, kind) => write!(f, "{verb} the {kind} events of {process}"),
            Fault::Disconnect(process, kind) | Fault::Interrupt(process, kind) => {
                write!(f, "{verb} the {kind} watch of {process}")
            }
            Fault::Crash(process) | Fault::Partition(process, None) => write!(f, "{verb} {process}"),
            Fault::Pause(target) => write!(f, "{verb} {target}"),
            Fault::Partition(process, Some(kind)) => write!(f, "{verb} the {kind} requests of {process}"),
            Fault::Freeze(server) => write!(f, "{verb} {server}"),
            Fault::Route(process, server) => write!(f, "{verb} {process} to {server}"),
            Fault::Fail(failure) => write!(f, "{verb} {failure}"),
        }?;
        self.lasting().iter().try_for_each(|lasting| write!(f, " for {}", format_duration(*lasting)))
    }
}

/// Such as `create Pod with 500, once`.
impl fmt::Display for Fail {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Fail { from, times, code, committed } = self;
        let start = if from.nth == 1 { String::new() } else { format!(", letting {} pass first", from.nth - 1) };
        let times = if *times == 1 { "once".into() } else { format!("{times} times") };
        let when = if *committed { ", after it commits" } else { "" };
        write!(f, "{} with {code}, {times}{when}{start}", from.pattern)
    }
}

/// Such as `create Pod by replicaset`.
impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.verb.map_or("any request", Verb::name))?;
        self.kind.iter().try_for_each(|kind| write!(f, " {}{kind}", if self.verb.is_some() { "" } else { "for " }))?;
        self.url.iter().try_for_each(|url| write!(f, " to {url}"))?;
        self.name.iter().try_for_each(|name| write!(f, " {name}"))?;
        self.subresource.iter().try_for_each(|subresource| write!(f, " ({})", subresource.name()))?;
        self.sender.iter().try_for_each(|sender| write!(f, " by {sender}"))
    }
}

/// As a file or a test would spell it. The group is left out where nobody would write it.
impl fmt::Display for KindName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            KindName::Spelled(text) => f.write_str(text),
            KindName::Known(kind) if matches!(kind.group, "" | "apps" | "batch") => f.write_str(kind.name),
            KindName::Known(kind) => write!(f, "{kind}.{}", kind.group),
        }
    }
}
