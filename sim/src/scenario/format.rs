//! The syntax of a scenario file. It is turned into a plan as soon as it is read, and nothing else knows it.
//!
//! The comments here are the descriptions in its JSON Schema.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use towtank_apiserver::{Json, Propagation, Selector, Subresource, Verb, format_duration, parse_duration};

pub(super) use super::cluster::{Cluster, KubeletKind};
use super::nodes::{Pool, WhichZone};
use super::operators::{CannedAnswer, IgnoredField, Operator, Upgrade};
use super::pods::Pods;
use super::rollouts::RolloutStep;
use crate::plan::{Condition, Manifest};
use crate::report::Accepted;

pub(super) const VERSION: u32 = 1;
const VERBS: [&str; 7] = ["get", "list", "watch", "create", "update", "patch", "delete"];

/// A towtank scenario.
#[derive(Deserialize, JsonSchema)]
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
    pub(super) schedule: Schedule,
    #[serde(default)]
    pub(super) cluster: Cluster,
    /// What pods do, by selector. A later item goes before an earlier one.
    #[serde(default)]
    pub(super) pods: Vec<Pods>,
    /// Warnings, and findings of `towtank check`, to live with. Each is `[FINDING:]KIND/[NAMESPACE/]NAME`.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub(super) accept: Vec<Accepted>,
    /// Programs that run beside the cluster. They start only with `--enable-exec`.
    #[serde(default)]
    pub(super) operators: Vec<Operator>,
    /// What operators get that ask a pod for something, and the scheduler from an extender. The first that matches counts.
    #[serde(default)]
    pub(super) http: Vec<CannedAnswer>,
    /// With operators, how long nothing must change for `settle` to end.
    pub(super) patience: Option<Span>,
    /// With operators, what to leave out when end states are compared.
    #[serde(default)]
    pub(super) ignore_fields: Vec<IgnoredField>,
    /// Guards that are off in every run of this file. See `towtank list bugs`.
    #[serde(default)]
    pub(super) bugs: Vec<String>,
    pub(super) reproduces: Option<Reproduces>,
    pub(super) counterexample: Option<Counterexample>,
    /// The file's own invariants, beside the built-in ones.
    #[serde(default)]
    pub(super) invariants: Vec<Invariant>,
    /// Checks to leave out and races to accept, each by name or for some objects. See `towtank list invariants` and
    /// `towtank list races`.
    #[serde(default)]
    #[schemars(with = "Vec<NameOrIgnore>")]
    pub(super) ignore: Vec<Ignore>,
    /// How many messages and timers one step may take, by default 1000000.
    pub(super) max_events: Option<u64>,
    pub(super) steps: Vec<Step>,
}

/// How long messages take.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Schedule {
    /// As the seed has it.
    #[default]
    Random,
    /// Each the same time.
    Calm,
}

/// Makes two runs: with every guard on all checks must pass, and with these off the invariant must be violated.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Reproduces {
    /// If there are none, there is one run, and it must violate.
    #[serde(default)]
    pub(super) bugs: Vec<String>,
    pub(super) violates: String,
}

/// Marks what `towtank explore` has found. If it passes on its own seed, others are tried.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Counterexample {
    /// The check that it failed.
    pub(super) violates: String,
    /// The race of Kubernetes' own that was behind that.
    pub(super) race: Option<String>,
}

/// Accepts a finding about some objects and their dependents. `normal_form` first puts a bare name into this form.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Ignore {
    /// An invariant, `expect`, or a race.
    pub(super) check: String,
    pub(super) kind: Option<String>,
    pub(super) name: Option<String>,
    pub(super) namespace: Option<String>,
    pub(super) selector: Option<Labels>,
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes the two forms")]
enum NameOrIgnore {
    Name(String),
    Ignore(Ignore),
}

/// A CEL expression over `items`, the selected objects.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Invariant {
    pub(super) name: String,
    pub(super) kind: String,
    pub(super) namespace: Option<String>,
    pub(super) selector: Option<Labels>,
    /// Further variables, each a list of objects.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) with: BTreeMap<String, Objects>,
    /// With `false`, it is checked only from a step `enable` on.
    pub(super) enabled: Option<bool>,
    /// For how long `always` may be false.
    pub(super) tolerate: Option<Span>,
    /// Must be true after each write to a selected object.
    #[schemars(with = "Option<String>")]
    pub(super) always: Option<Condition>,
    /// Must be true at the end of the run.
    #[schemars(with = "Option<String>")]
    pub(super) at_rest: Option<Condition>,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Objects {
    pub(super) kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) namespace: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) selector: Option<Labels>,
}

/// A step as it is read: `normal_form` first puts the ways of writing one into this form.
#[derive(Clone, Deserialize)]
pub(super) struct Step {
    pub(super) action: Action,
    #[serde(default)]
    pub(super) refused: Vec<u16>,
    #[serde(rename = "for")]
    pub(super) lasting: Option<Span>,
    pub(super) after: Option<After>,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) enum Action {
    /// As `kubectl apply`: an object, the path of a file or folder, or a list of these.
    Apply(#[schemars(extend("type" = ["object", "string", "array"]), with = "serde_json::Value")] Vec<Manifest>),
    /// As `kubectl patch`, by name or by selector, with one of `merge`, `strategic` and `json`.
    Patch(PatchStep),
    /// As `kubectl scale`.
    Scale(Scale),
    /// As `kubectl delete --wait=false`, by name or by selector.
    Delete(Delete),
    /// Evicts pods, by name or by selector, if their PodDisruptionBudget allows.
    Evict(Evict),
    /// As `kubectl drain`: cordons the node and evicts its pods. Time passes until they are gone.
    Drain(Drain),
    /// As `kubectl cordon`.
    Cordon(String),
    /// As `kubectl uncordon`.
    Uncordon(String),
    /// A node joins, or a pool of them.
    AddNode(Pool),
    /// Deletes a node without draining it.
    RemoveNode(String),
    /// As `kubectl rollout`.
    Rollout(RolloutStep),
    /// One of the file's own invariants is checked from here on.
    Enable(String),
    /// Undoes `enable`.
    Disable(String),
    /// Sets what autoscalers read for one metric.
    Load(LoadStep),
    /// Runs until nothing is left but held messages and periodic or far-off timers.
    Settle,
    /// Runs for that much virtual time.
    Advance(Span),
    /// The same, in the place of a `settle`. The runs that operators are compared with settle instead.
    Hurry(Span),
    /// Kills each replica of an operator, and starts another build of it.
    Upgrade(Upgrade),
    /// Checks the stored objects.
    Expect(Expect),
    /// List replies and watch events of one kind wait, in order.
    Hold(Feed),
    /// Undoes `hold`.
    Release(Feed),
    /// The watch breaks and undelivered events are lost, so the informer relists.
    Disconnect(Feed),
    /// The watch ends, and the informer resumes it. With `for`, it is answered with 429 for so long.
    Interrupt(Feed),
    /// The process stops at once and loses its memory.
    Crash(Whom),
    /// Undoes `crash`.
    Start(Whom),
    /// The kubelet of each node in the zone crashes.
    LoseZone(WhichZone),
    /// Undoes `loseZone`.
    RestoreZone(WhichZone),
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

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Patch")]
pub(super) struct PatchStep {
    pub(super) kind: String,
    pub(super) name: Option<String>,
    pub(super) namespace: Option<String>,
    pub(super) selector: Option<Labels>,
    #[schemars(with = "Option<String>")]
    pub(super) subresource: Option<Subresource>,
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    pub(super) merge: Option<Json>,
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    pub(super) strategic: Option<Json>,
    #[schemars(with = "Option<Vec<serde_json::Value>>")]
    pub(super) json: Option<Vec<Json>>,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Scale {
    pub(super) kind: String,
    pub(super) name: String,
    pub(super) namespace: Option<String>,
    pub(super) replicas: i32,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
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

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(extend("type" = ["object", "string"]))]
pub(super) struct Evict {
    pub(super) name: Option<String>,
    pub(super) namespace: Option<String>,
    pub(super) selector: Option<Labels>,
    /// In seconds.
    pub(super) grace_period: Option<u32>,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(extend("type" = ["object", "string"]))]
pub(super) struct Drain {
    #[serde(alias = "name")]
    pub(super) node: String,
    /// With `false`, it goes on beside the next steps.
    pub(super) wait: Option<bool>,
    /// By default 10m.
    pub(super) timeout: Option<Span>,
    /// In seconds.
    pub(super) grace_period: Option<u32>,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Load")]
pub(super) struct LoadStep {
    /// `cpu`, `memory`, or the name of a custom or external metric.
    pub(super) metric: String,
    /// The pods that bear it. With neither this nor `kind` and `name`, the metric is external.
    pub(super) selector: Option<Labels>,
    /// Of the object that it describes, or of the workload whose pods bear it.
    pub(super) kind: Option<String>,
    pub(super) name: Option<String>,
    pub(super) namespace: Option<String>,
    /// By default the first.
    pub(super) container: Option<String>,
    /// Of the series, for a metric's `selector` to match.
    pub(super) labels: Option<BTreeMap<String, String>>,
    /// An amount that the ready pods share.
    #[schemars(with = "Option<serde_json::Value>", extend("type" = ["string", "number"]))]
    pub(super) total: Option<Json>,
    /// An amount that each running pod has.
    #[schemars(with = "Option<serde_json::Value>", extend("type" = ["string", "number"]))]
    pub(super) each: Option<Json>,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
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

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Feed {
    pub(super) process: String,
    pub(super) kind: String,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Process", extend("type" = ["object", "string"]))]
pub(super) struct Whom {
    pub(super) process: String,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("type" = ["object", "string"]))]
pub(super) struct Link {
    pub(super) process: String,
    /// Only the requests and watches of this kind.
    pub(super) kind: Option<String>,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Server", extend("type" = ["object", "string"]))]
pub(super) struct WhichServer {
    #[serde(alias = "process", alias = "apiServer")]
    pub(super) server: String,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Route {
    /// A process, or `user` for the steps' own requests.
    pub(super) process: String,
    pub(super) to: String,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Fail {
    /// A process, or one controller.
    pub(super) process: Option<String>,
    #[schemars(with = "Option<String>", extend("enum" = VERBS))]
    pub(super) verb: Option<Verb>,
    pub(super) kind: Option<String>,
    pub(super) name: Option<String>,
    #[schemars(with = "Option<String>")]
    pub(super) subresource: Option<Subresource>,
    /// For a request to anything but the API server, such as an extender. A `*` stands for any characters.
    pub(super) url: Option<String>,
    /// By default 500.
    #[schemars(range(min = 400, max = 599))]
    pub(super) code: Option<u16>,
    /// The first of the matching requests to fail, by default 1.
    pub(super) nth: Option<u32>,
    /// By default 1.
    pub(super) times: Option<u32>,
    /// The write happens, and only the reply is lost.
    #[serde(default)]
    pub(super) committed: bool,
}

/// Arms the fault, to strike just after this request succeeds.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct After {
    /// A process, or one controller.
    pub(super) process: Option<String>,
    /// By default, any write.
    #[schemars(with = "Option<String>", extend("enum" = VERBS))]
    pub(super) verb: Option<Verb>,
    pub(super) kind: Option<String>,
    pub(super) name: Option<String>,
    #[schemars(with = "Option<String>")]
    pub(super) subresource: Option<Subresource>,
    /// For a request to anything but the API server, such as an extender. A `*` stands for any characters.
    pub(super) url: Option<String>,
    /// By default 1.
    pub(super) nth: Option<u32>,
}

/// A duration, such as `250ms`, `10s` or `1h30m`.
#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "Json", into = "String")]
#[schemars(with = "String", rename = "Duration", extend("pattern" = "^[0-9]"))]
pub(super) struct Span(pub(super) Duration);

/// A label selector, such as `app=web,tier!=db`.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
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

impl From<Span> for String {
    fn from(span: Span) -> String {
        format_duration(span.0)
    }
}

impl From<Labels> for String {
    fn from(labels: Labels) -> String {
        labels.0.to_string()
    }
}
