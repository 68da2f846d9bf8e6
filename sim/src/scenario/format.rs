//! What a scenario file may hold. The comments here are the descriptions in its JSON Schema.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use towtank_apiserver::{Json, Part, Propagation, Selector, Verb, parse_duration};

use crate::condition::Condition;
use crate::input::Place;

pub(super) const VERSION: u32 = 1;

/// A towtank scenario.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Scenario")]
pub(super) struct File {
    /// For editors: where this schema is.
    #[serde(rename = "$schema")]
    _schema: Option<String>,
    /// The version of the format.
    #[serde(rename = "version")]
    #[schemars(range(min = 1, max = VERSION))]
    _version: Option<u32>,
    /// By default, the name of the file.
    pub(super) name: Option<String>,
    /// One or two sentences on what this shows.
    pub(super) description: Option<String>,
    /// Chooses the delays of messages, and generated names.
    #[serde(default)]
    pub(super) seed: u64,
    #[serde(default)]
    pub(super) cluster: Shape,
    /// Guards that are off in every run of this file. See `towtank list bugs`.
    #[serde(default)]
    pub(super) bugs: Vec<String>,
    pub(super) reproduces: Option<Reproduces>,
    /// The file's own invariants, beside the built-in ones.
    #[serde(default)]
    pub(super) invariants: Vec<Invariant>,
    /// Built-in invariants to leave out. See `towtank list invariants`.
    #[serde(default)]
    pub(super) ignore: Vec<String>,
    /// How many messages and timers one step may take, by default 1000000.
    pub(super) max_events: Option<u64>,
    pub(super) steps: Vec<Step>,
}

/// What the cluster is made of.
#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Cluster")]
pub(super) struct Shape {
    pub(super) nodes: usize,
    pub(super) api_servers: usize,
    /// More than one elect a leader. `controller-manager` leads first.
    pub(super) controller_managers: usize,
    /// What the controller managers elect on, even if there is only one. By default a Lease.
    pub(super) leader_election: Option<LockKind>,
    /// `all`, `none`, names, and `-name` to leave one out. See `towtank list controllers`.
    pub(super) controllers: Vec<String>,
    /// Whether claims have a default StorageClass. Volumes are not simulated, so this has no effect.
    #[serde(rename = "storage")]
    _storage: bool,
}

impl Default for Shape {
    fn default() -> Shape {
        Shape {
            nodes: 3,
            api_servers: 1,
            controller_managers: 1,
            leader_election: None,
            controllers: vec!["all".into()],
            _storage: true,
        }
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub(super) enum LockKind {
    #[serde(alias = "lease")]
    Lease,
    #[serde(alias = "configmap")]
    ConfigMap,
}

/// Makes two runs: with every guard on all checks must pass, and with these off the invariant must be violated.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Reproduces {
    /// If there are none, there is one run, and it must violate.
    #[serde(default)]
    pub(super) bugs: Vec<String>,
    pub(super) violates: String,
}

/// A CEL expression over `items`, the selected objects.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Invariant {
    pub(super) name: String,
    pub(super) kind: String,
    pub(super) namespace: Option<String>,
    pub(super) selector: Option<Labels>,
    /// Must be true after each write to a selected object.
    #[schemars(with = "Option<String>")]
    pub(super) always: Option<Condition>,
    /// Must be true at the end of the run.
    #[schemars(with = "Option<String>")]
    pub(super) at_rest: Option<Condition>,
}

/// A step as it is read: `load` first puts the ways of writing one into this form.
#[derive(Deserialize)]
pub(super) struct Step {
    pub(super) action: Action,
    pub(super) refused: Option<u16>,
    #[serde(rename = "for")]
    pub(super) lasting: Option<Span>,
    pub(super) after: Option<After>,
    #[serde(skip)]
    pub(super) place: Option<Place>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Action {
    /// As `kubectl apply`: an object, the path of a file or folder, or a list of these.
    Apply(#[schemars(extend("type" = ["object", "string", "array"]), with = "serde_json::Value")] Vec<Manifest>),
    /// As `kubectl patch`, with one of `merge`, `strategic` and `json`.
    Patch(PatchStep),
    /// As `kubectl scale`.
    Scale(Scale),
    /// As `kubectl delete --wait=false`, by name or by selector.
    Delete(Delete),
    /// Runs until nothing is left but held messages and periodic or far-off timers.
    Settle,
    /// Runs for that much virtual time.
    Advance(Span),
    /// Checks the stored objects.
    Expect(Expect),
    /// List replies and watch events of one kind wait, in order.
    Hold(Feed),
    /// Undoes `hold`.
    Release(Feed),
    /// The watch breaks and undelivered events are lost, so the informer relists.
    Disconnect(Feed),
    /// The process stops at once and loses its memory.
    Crash(Whom),
    /// Undoes `crash`.
    Start(Whom),
    /// Both `crash` and `start`.
    Restart(Whom),
    /// The process or controller stands still and keeps its memory.
    Pause(Whom),
    /// Undoes `pause`.
    Resume(Whom),
    /// The process's requests hang and time out.
    Partition(Link),
    /// Undoes `partition`.
    Repair(Link),
    /// Matching requests fail.
    Fail(Fail),
    /// The API server's watch cache stops. Reads that accept old data get old data.
    Freeze(WhichServer),
    /// Undoes `freeze`.
    Thaw(WhichServer),
    /// The process reconnects to that API server.
    Route(Route),
}

#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct Manifest {
    pub(super) object: Json,
    #[serde(skip)]
    pub(super) place: Option<Place>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Patch")]
pub(super) struct PatchStep {
    pub(super) kind: String,
    pub(super) name: String,
    pub(super) namespace: Option<String>,
    #[schemars(with = "Option<String>")]
    pub(super) subresource: Option<Part>,
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    pub(super) merge: Option<Json>,
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    pub(super) strategic: Option<Json>,
    #[schemars(with = "Option<Vec<serde_json::Value>>")]
    pub(super) json: Option<Vec<Json>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Scale {
    pub(super) kind: String,
    pub(super) name: String,
    pub(super) namespace: Option<String>,
    pub(super) replicas: i32,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Delete {
    pub(super) kind: String,
    pub(super) name: Option<String>,
    pub(super) namespace: Option<String>,
    pub(super) selector: Option<Labels>,
    #[schemars(with = "Option<String>", extend("enum" = ["background", "foreground", "orphan"]))]
    pub(super) cascade: Option<Propagation>,
    /// In seconds. With 0 the object goes at once.
    pub(super) grace_period: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Expect {
    pub(super) kind: String,
    pub(super) name: Option<String>,
    pub(super) namespace: Option<String>,
    pub(super) selector: Option<Labels>,
    /// Without it, there must be at least one.
    pub(super) count: Option<usize>,
    /// A partial object that every selected object must contain.
    #[serde(rename = "match")]
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    pub(super) partial: Option<Json>,
    /// CEL over `items`, the selected objects.
    #[schemars(with = "Option<String>")]
    pub(super) that: Option<Condition>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Feed {
    pub(super) process: String,
    pub(super) kind: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Process", extend("type" = ["object", "string"]))]
pub(super) struct Whom {
    pub(super) process: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("type" = ["object", "string"]))]
pub(super) struct Link {
    pub(super) process: String,
    /// Only the requests and watches of this kind.
    pub(super) kind: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Server", extend("type" = ["object", "string"]))]
pub(super) struct WhichServer {
    #[serde(alias = "process", alias = "apiServer")]
    pub(super) server: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Route {
    /// A process, or `user` for the steps' own requests.
    pub(super) process: String,
    pub(super) to: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Fail {
    /// A process, or one controller.
    pub(super) process: Option<String>,
    #[schemars(with = "Option<String>")]
    pub(super) verb: Option<Verb>,
    pub(super) kind: Option<String>,
    pub(super) name: Option<String>,
    #[schemars(with = "Option<String>")]
    pub(super) subresource: Option<Part>,
    /// By default 500.
    #[schemars(range(min = 400, max = 599))]
    pub(super) code: Option<u16>,
    /// By default 1.
    pub(super) times: Option<u32>,
    /// The write happens, and only the reply is lost.
    #[serde(default)]
    pub(super) committed: bool,
}

/// Arms the fault, to strike just after this request succeeds.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct After {
    /// A process, or one controller.
    pub(super) process: Option<String>,
    /// By default, any write.
    #[schemars(with = "Option<String>")]
    pub(super) verb: Option<Verb>,
    pub(super) kind: Option<String>,
    pub(super) name: Option<String>,
    #[schemars(with = "Option<String>")]
    pub(super) subresource: Option<Part>,
    /// By default 1.
    pub(super) nth: Option<u32>,
}

/// A duration, such as `250ms`, `10s` or `1h30m`.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "Json")]
#[schemars(with = "String", rename = "Duration")]
pub(super) struct Span(pub(super) Duration);

/// A label selector, such as `app=web,tier!=db`.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", rename = "Selector")]
pub(super) struct Labels(pub(super) Selector);

/// A hundred years.
const LONGEST: Duration = Duration::from_hours(100 * 365 * 24);

impl TryFrom<Json> for Span {
    type Error = &'static str;

    fn try_from(value: Json) -> Result<Span, Self::Error> {
        match value.as_str().and_then(parse_duration) {
            Some(duration) if duration <= LONGEST => Ok(Span(duration)),
            Some(_) => Err("a duration may be 100 years at most"),
            None => Err("expected a duration such as 250ms, 10s, 5m or 1h30m"),
        }
    }
}

impl TryFrom<String> for Labels {
    type Error = String;

    fn try_from(text: String) -> Result<Labels, String> {
        text.parse().map(Labels).map_err(|why| format!("this is not a label selector such as app=web: {why}"))
    }
}

pub(super) const WRITES: &[&str] = &["apply", "patch", "scale", "delete"];
pub(super) const FAULTS: &[&str] =
    &["hold", "disconnect", "crash", "restart", "pause", "partition", "fail", "freeze", "route"];
pub(super) const UNDOINGS: &[&str] = &["release", "start", "resume", "repair", "thaw"];
pub(super) const OTHER_STEPS: &[&str] = &["settle", "advance", "expect"];

/// The keys that may stand beside the name of a step, or among its own.
pub(super) fn modifiers_of(step: &str) -> &'static [&'static str] {
    match step {
        _ if WRITES.contains(&step) => &["refused"],
        _ if FAULTS.contains(&step) => &["for", "after"],
        _ if UNDOINGS.contains(&step) => &["after"],
        _ => &[],
    }
}
