//! What a scenario file may hold. The comments here are the descriptions in its JSON Schema.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use towtank_apiserver::{Json, Propagation, Selector, Subresource, Verb, format_duration, parse_duration};
use towtank_controllers::PodNetwork;

use crate::condition::Condition;
use crate::input::Place;

pub(crate) const VERSION: u32 = 1;
const VERBS: [&str; 7] = ["get", "list", "watch", "create", "update", "patch", "delete"];

/// A towtank scenario.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Scenario")]
pub(crate) struct File {
    /// For editors: where this schema is.
    #[serde(rename = "$schema")]
    _schema: Option<String>,
    /// The version of the format.
    #[serde(rename = "version")]
    #[schemars(range(min = 1, max = VERSION))]
    _version: Option<u32>,
    /// By default, the name of the file.
    pub(crate) name: Option<String>,
    /// One or two sentences on what this shows.
    pub(crate) description: Option<String>,
    /// Chooses the delays of messages, and generated names.
    #[serde(default)]
    pub(crate) seed: u64,
    #[serde(default)]
    pub(crate) schedule: Schedule,
    #[serde(default)]
    pub(crate) cluster: ClusterSpec,
    /// Guards that are off in every run of this file. See `towtank list bugs`.
    #[serde(default)]
    pub(crate) bugs: Vec<String>,
    pub(crate) reproduces: Option<Reproduces>,
    /// The file's own invariants, beside the built-in ones.
    #[serde(default)]
    pub(crate) invariants: Vec<Invariant>,
    /// Built-in invariants to leave out. See `towtank list invariants`.
    #[serde(default)]
    pub(crate) ignore: Vec<String>,
    /// How many messages and timers one step may take, by default 1000000.
    pub(crate) max_events: Option<u64>,
    pub(crate) steps: Vec<Step>,
}

/// How long messages take.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Schedule {
    /// As the seed has it.
    #[default]
    Random,
    /// Each the same time.
    Calm,
}

/// What the cluster is made of.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Cluster")]
pub(crate) struct ClusterSpec {
    /// The names of the operators that a test has registered.
    #[serde(skip)]
    pub(crate) operators: Vec<&'static str>,
    pub(crate) nodes: usize,
    pub(crate) api_servers: usize,
    /// More than one elect a leader. `controller-manager` leads first.
    pub(crate) controller_managers: usize,
    /// What the controller managers elect on, even if there is only one. By default a Lease.
    pub(crate) leader_election: Option<LockKind>,
    /// `all`, `none`, names, and `-name` to leave one out. See `towtank list controllers`.
    pub(crate) controllers: Vec<String>,
    /// Whether there is a default StorageClass, whose claims get volumes.
    pub(crate) storage: bool,
    /// The range of which each node gets a /24. By default 10.128.0.0/9.
    pub(crate) pod_network: Option<String>,
}

impl Default for ClusterSpec {
    fn default() -> ClusterSpec {
        ClusterSpec {
            operators: Vec::new(),
            nodes: 3,
            api_servers: 1,
            controller_managers: 1,
            leader_election: None,
            controllers: vec!["all".into()],
            storage: true,
            pod_network: None,
        }
    }
}

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
pub(crate) enum LockKind {
    #[serde(alias = "lease")]
    Lease,
    #[serde(alias = "configmap")]
    ConfigMap,
}

/// Makes two runs: with every guard on all checks must pass, and with these off the invariant must be violated.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Reproduces {
    /// If there are none, there is one run, and it must violate.
    #[serde(default)]
    pub(crate) bugs: Vec<String>,
    pub(crate) violates: String,
}

/// A CEL expression over `items`, the selected objects.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Invariant {
    pub(crate) name: String,
    pub(crate) kind: String,
    pub(crate) namespace: Option<String>,
    pub(crate) selector: Option<Labels>,
    /// Must be true after each write to a selected object.
    #[schemars(with = "Option<String>")]
    pub(crate) always: Option<Condition>,
    /// Must be true at the end of the run.
    #[schemars(with = "Option<String>")]
    pub(crate) at_rest: Option<Condition>,
}

/// A step as it is read: `load` first puts the ways of writing one into this form.
#[derive(Clone, Deserialize)]
pub(crate) struct Step {
    pub(crate) action: Action,
    pub(crate) refused: Option<u16>,
    #[serde(rename = "for")]
    pub(crate) lasting: Option<Span>,
    pub(crate) after: Option<After>,
    #[serde(skip)]
    pub(crate) place: Option<Place>,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Action {
    /// As `kubectl apply`: an object, the path of a file or folder, or a list of these.
    Apply(#[schemars(extend("type" = ["object", "string", "array"]), with = "serde_json::Value")] Vec<Manifest>),
    /// As `kubectl patch`, with one of `merge`, `strategic` and `json`.
    Patch(PatchStep),
    /// As `kubectl scale`.
    Scale(Scale),
    /// As `kubectl delete --wait=false`, by name or by selector.
    Delete(Delete),
    /// Evicts pods, by name or by selector, if their PodDisruptionBudget allows.
    Evict(Evict),
    /// As `kubectl drain`: cordons the node and evicts its pods. Time passes until they are gone.
    Drain(Drain),
    /// Sets what autoscalers read for one metric.
    Load(LoadStep),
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

#[derive(Clone, Deserialize, Serialize)]
#[serde(transparent)]
pub(crate) struct Manifest {
    pub(crate) object: Json,
    #[serde(skip)]
    pub(crate) place: Option<Place>,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Patch")]
pub(crate) struct PatchStep {
    pub(crate) kind: String,
    pub(crate) name: String,
    pub(crate) namespace: Option<String>,
    #[schemars(with = "Option<String>")]
    pub(crate) subresource: Option<Subresource>,
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    pub(crate) merge: Option<Json>,
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    pub(crate) strategic: Option<Json>,
    #[schemars(with = "Option<Vec<serde_json::Value>>")]
    pub(crate) json: Option<Vec<Json>>,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Scale {
    pub(crate) kind: String,
    pub(crate) name: String,
    pub(crate) namespace: Option<String>,
    pub(crate) replicas: i32,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Delete {
    pub(crate) kind: String,
    pub(crate) name: Option<String>,
    pub(crate) namespace: Option<String>,
    pub(crate) selector: Option<Labels>,
    #[schemars(with = "Option<String>", extend("enum" = ["background", "foreground", "orphan"]))]
    pub(crate) cascade: Option<Propagation>,
    /// In seconds. With 0 the object goes at once.
    pub(crate) grace_period: Option<u32>,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(extend("type" = ["object", "string"]))]
pub(crate) struct Evict {
    pub(crate) name: Option<String>,
    pub(crate) namespace: Option<String>,
    pub(crate) selector: Option<Labels>,
    /// In seconds.
    pub(crate) grace_period: Option<u32>,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(extend("type" = ["object", "string"]))]
pub(crate) struct Drain {
    #[serde(alias = "name")]
    pub(crate) node: String,
    /// By default 10m.
    pub(crate) timeout: Option<Span>,
    /// In seconds.
    pub(crate) grace_period: Option<u32>,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Load")]
pub(crate) struct LoadStep {
    /// `cpu`, `memory`, or the name of a custom or external metric.
    pub(crate) metric: String,
    /// The pods that bear it. With neither this nor `kind` and `name`, the metric is external.
    pub(crate) selector: Option<Labels>,
    /// Of the object that it describes, or of the workload whose pods bear it.
    pub(crate) kind: Option<String>,
    pub(crate) name: Option<String>,
    pub(crate) namespace: Option<String>,
    /// By default the first.
    pub(crate) container: Option<String>,
    /// Of the series, for a metric's `selector` to match.
    pub(crate) labels: Option<BTreeMap<String, String>>,
    /// An amount that the ready pods share.
    #[schemars(with = "Option<serde_json::Value>", extend("type" = ["string", "number"]))]
    pub(crate) total: Option<Json>,
    /// An amount that each running pod has.
    #[schemars(with = "Option<serde_json::Value>", extend("type" = ["string", "number"]))]
    pub(crate) each: Option<Json>,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Expect {
    pub(crate) kind: String,
    pub(crate) name: Option<String>,
    pub(crate) namespace: Option<String>,
    pub(crate) selector: Option<Labels>,
    /// Without it, there must be at least one.
    pub(crate) count: Option<usize>,
    /// A partial object that every selected object must contain.
    #[serde(rename = "match")]
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    pub(crate) partial: Option<Json>,
    /// CEL over `items`, the selected objects.
    #[schemars(with = "Option<String>")]
    pub(crate) that: Option<Condition>,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Feed {
    pub(crate) process: String,
    pub(crate) kind: String,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Process", extend("type" = ["object", "string"]))]
pub(crate) struct Whom {
    pub(crate) process: String,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("type" = ["object", "string"]))]
pub(crate) struct Link {
    pub(crate) process: String,
    /// Only the requests and watches of this kind.
    pub(crate) kind: Option<String>,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Server", extend("type" = ["object", "string"]))]
pub(crate) struct WhichServer {
    #[serde(alias = "process", alias = "apiServer")]
    pub(crate) server: String,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Route {
    /// A process, or `user` for the steps' own requests.
    pub(crate) process: String,
    pub(crate) to: String,
}

#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Fail {
    /// A process, or one controller.
    pub(crate) process: Option<String>,
    #[schemars(with = "Option<String>", extend("enum" = VERBS))]
    pub(crate) verb: Option<Verb>,
    pub(crate) kind: Option<String>,
    pub(crate) name: Option<String>,
    #[schemars(with = "Option<String>")]
    pub(crate) subresource: Option<Subresource>,
    /// By default 500.
    #[schemars(range(min = 400, max = 599))]
    pub(crate) code: Option<u16>,
    /// The first of the matching requests to fail, by default 1.
    pub(crate) nth: Option<u32>,
    /// By default 1.
    pub(crate) times: Option<u32>,
    /// The write happens, and only the reply is lost.
    #[serde(default)]
    pub(crate) committed: bool,
}

/// Arms the fault, to strike just after this request succeeds.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct After {
    /// A process, or one controller.
    pub(crate) process: Option<String>,
    /// By default, any write.
    #[schemars(with = "Option<String>", extend("enum" = VERBS))]
    pub(crate) verb: Option<Verb>,
    pub(crate) kind: Option<String>,
    pub(crate) name: Option<String>,
    #[schemars(with = "Option<String>")]
    pub(crate) subresource: Option<Subresource>,
    /// By default 1.
    pub(crate) nth: Option<u32>,
}

/// A duration, such as `250ms`, `10s` or `1h30m`.
#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "Json", into = "String")]
#[schemars(with = "String", rename = "Duration", extend("pattern" = "^[0-9]"))]
pub(crate) struct Span(pub(crate) Duration);

/// A label selector, such as `app=web,tier!=db`.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String", rename = "Selector")]
pub(crate) struct Labels(pub(crate) Selector);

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

impl ClusterSpec {
    pub(crate) fn pod_network(&self) -> Result<PodNetwork, String> {
        let network = self.pod_network.as_deref().map_or(Ok(PodNetwork::default()), str::parse)?;
        let blocks = network.blocks();
        let nodes = self.nodes;
        if blocks < nodes { Err(format!("{network} has room for {blocks} of the {nodes} nodes")) } else { Ok(network) }
    }

    pub(crate) fn has_election(&self) -> bool {
        self.controller_managers > 1 || self.leader_election.is_some()
    }
}
