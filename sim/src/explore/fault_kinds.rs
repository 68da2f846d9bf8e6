//! The kinds of trouble that a search can make.

use crate::error::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FaultKind {
    Hold,
    Disconnect,
    Interrupt,
    Crash,
    Pause,
    Fail,
    Partition,
    LostReply,
    StaleServer,
    Stall,
    SplitLeader,
}

use FaultKind::{
    Crash, Disconnect, Fail, Hold, Interrupt, LostReply, Partition, Pause, SplitLeader, StaleServer, Stall,
};

/// What a correct controller must survive.
const MILD: &[FaultKind] = &[Hold, Disconnect, Interrupt, Crash, Pause, Fail];
/// Under these, Kubernetes itself is known to misbehave.
const HARSH: &[FaultKind] = &[Partition, LostReply, StaleServer, Stall, SplitLeader];

const WORDS: &[(&str, &[FaultKind])] = &[
    ("hold", &[Hold]),
    ("disconnect", &[Disconnect]),
    ("interrupt", &[Interrupt]),
    ("crash", &[Crash]),
    ("restart", &[Crash]),
    ("pause", &[Pause]),
    ("fail", &[Fail]),
    ("partition", &[Partition]),
    ("lost-reply", &[LostReply]),
    ("stale-server", &[StaleServer]),
    ("freeze", &[StaleServer]),
    ("route", &[StaleServer]),
    ("stall", &[Stall]),
    ("split-leader", &[SplitLeader]),
    ("default", MILD),
    ("all", HARSH),
    ("none", &[]),
];

/// The kinds of fault that a search may use.
pub struct FaultKinds(pub(super) Vec<FaultKind>);

impl FaultKinds {
    /// Harsh kinds add to the mild ones. To name a mild one, or `none`, leaves out those that are not named.
    pub fn named(words: &[String]) -> Result<FaultKinds, Error> {
        let mut named = Vec::new();
        for word in words {
            let unknown = || Error::unknown("kind of fault", word, WORDS.iter().map(|(known, _)| known));
            named.extend(WORDS.iter().find(|(known, _)| known == word).ok_or_else(unknown)?.1);
        }
        let has = |wanted: &str| words.iter().any(|word| word == wanted);
        if has("all") || !has("none") && !named.iter().any(|kind| MILD.contains(kind)) {
            named.extend(MILD);
        }
        Ok(FaultKinds([MILD, HARSH].concat().into_iter().filter(|kind| named.contains(kind)).collect()))
    }

    /// The words for those that an operator must survive.
    pub fn for_operators() -> Vec<String> {
        vec!["lost-reply".into(), "stale-server".into()]
    }

    pub(super) fn mild(&self) -> FaultKinds {
        FaultKinds(self.0.iter().copied().filter(|kind| MILD.contains(kind)).collect())
    }

    pub(super) fn are_mild(&self) -> bool {
        self.0.iter().all(|kind| MILD.contains(kind))
    }
}
