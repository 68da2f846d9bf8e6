//! From a file's syntax to a plan. On the way it finds everything that can be known to be wrong before a run.

use towtank_apiserver::{Config, Enforcement, Json, Kind, Map, Patch, Registry, Resource, Subresource, json};
use towtank_controllers::leader_election::Lock;
use towtank_controllers::{Load, PodNetwork};

use super::format::{self, Action, Admission, File, Labels, LoadStep, LockKind, PatchStep};
use super::manifests::{self, DEFINITION, check_field_names, check_partial};
use super::operators;
use crate::catalog::bugs_named;
use crate::cluster::OPERATOR_RUNS;
use crate::comparison::OPERATOR_CHECKS;
use crate::driver::SETTLE;
use crate::error::Error;
use crate::input::{Node, Value};
use crate::invariants::{EXPECT, built_in_checks};
use crate::plan::{
    ClusterSpec, ControllerSet, Drain, Expect, Ignore, Operators, OwnInvariant, Plan, Schedule, Selection, Step,
    StepAction, WriteStep, check_nodes,
};
use crate::upstream::RACES;

pub(super) const MOST_REPLICAS: usize = 9;

/// What the names in a file's steps can mean.
pub(super) struct Scope<'a> {
    pub(super) cluster: &'a ClusterSpec,
    pub(super) operators: &'a Operators,
    pub(super) registry: Registry,
    /// Every spelling of the kinds that the scenario defines.
    pub(super) custom_kinds: Vec<String>,
}

/// `adapt` changes the cluster before the steps are read, as a test does that brings its operators along.
pub(super) fn to_plan(
    file: &File,
    root: &Node,
    adapt: &dyn Fn(&mut ClusterSpec) -> Result<(), Error>,
) -> Result<Plan, Error> {
    let mut cluster = cluster(&file.cluster, root.nearest("cluster"))?;
    adapt(&mut cluster)?;
    let operators = operators::to_plan(file, root, &mut cluster)?;
    check_room(&cluster).map_err(|error| error.at(root.nearest("cluster").nearest("podNetwork")))?;
    check_invariant_names(file, root)?;
    let scope = Scope {
        cluster: &cluster,
        operators: &operators,
        registry: Registry::default(),
        custom_kinds: custom_kinds(file),
    };
    for (field, node) in file.ignore_fields.iter().zip(root.nearest("ignoreFields").items()) {
        scope.check_exact_kind(&field.kind).map_err(|error| error.within(node))?;
    }
    let invariants = file.invariants.iter().zip(root.nearest("invariants").items());
    let invariants = invariants.map(|(it, node)| scope.invariant(it).map_err(|error| error.within(node)));
    let invariants = invariants.collect::<Result<_, _>>()?;
    let steps = file.steps.iter().zip(root.nearest("steps").items());
    let steps = steps.map(|(step, node)| scope.step(step, node).map_err(|error| error.within(node)));
    let ignore = file.ignore.iter().zip(root.nearest("ignore").items());
    let ignore = ignore.map(|(it, node)| scope.ignore(it).map_err(|error| error.within(node)));
    Ok(Plan {
        seed: file.seed,
        schedule: if file.schedule == format::Schedule::Calm { Schedule::Calm } else { Schedule::Random },
        invariants,
        steps: steps.collect::<Result<_, _>>()?,
        bugs: bugs_named(&file.bugs).map_err(|error| error.within(root.nearest("bugs")))?,
        ignore: ignore.collect::<Result<_, _>>()?,
        max_events: file.max_events,
        cluster,
        operators,
        ..Plan::default()
    })
}

fn cluster(written: &format::Cluster, node: &Node) -> Result<ClusterSpec, Error> {
    check_nodes(written.nodes).map_err(|error| error.at(node.nearest("nodes")))?;
    let pod_network = written.pod_network.as_deref().map(str::parse::<PodNetwork>).transpose();
    let pod_network = pod_network.map_err(|why| node.nearest("podNetwork").error(why))?;
    for (key, count) in [("apiServers", written.api_servers), ("controllerManagers", written.controller_managers)] {
        if !(1..=MOST_REPLICAS).contains(&count) {
            return Err(node.nearest(key).error(format!("`{key}` must be from 1 to {MOST_REPLICAS}")));
        }
    }
    let admission = if written.admission == Admission::Enforce { Enforcement::Enforce } else { Enforcement::Warn };
    Ok(ClusterSpec {
        server: Config { admission, ..Config::default() }.into(),
        nodes: written.nodes,
        api_servers: written.api_servers,
        controller_managers: written.controller_managers,
        leader_election: written.leader_election.map(|lock| match lock {
            LockKind::Lease => Lock::Lease,
            LockKind::ConfigMap => Lock::ConfigMap,
        }),
        controllers: ControllerSet::named(&written.controllers).map_err(|error| error.within(node))?,
        storage: written.storage,
        pod_network,
        operators: Vec::new(),
        is_served: false,
    })
}

fn check_room(cluster: &ClusterSpec) -> Result<(), Error> {
    let network = cluster.pod_network.unwrap_or_default();
    let blocks = network.blocks();
    require(blocks >= cluster.nodes, &format!("{network} has room for {blocks} of the {} nodes", cluster.nodes))
}

fn check_invariant_names(file: &File, root: &Node) -> Result<(), Error> {
    // The name of a built-in invariant is not taken, or each new one would break somebody's file.
    let mut names = vec![EXPECT, SETTLE];
    for (invariant, node) in file.invariants.iter().zip(root.nearest("invariants").items()) {
        if names.contains(&invariant.name.as_str()) {
            return Err(node.nearest("name").error(format!("the name `{}` is taken", invariant.name)));
        }
        names.push(&invariant.name);
    }
    names.extend(built_in_checks().map(|(name, _)| name as &str));
    names.extend(OPERATOR_CHECKS.into_iter().chain([OPERATOR_RUNS]).filter(|_| !file.operators.is_empty()));
    let is_own = |name: &str| file.invariants.iter().any(|own| own.name == name);
    // Nothing would be checked after either of these.
    let ends_the_run = |name: &str| name == SETTLE || name == OPERATOR_RUNS && !is_own(name);
    let can_be_ignored =
        || names.iter().copied().filter(|name| !ends_the_run(name)).chain(RACES.iter().map(|it| it.name));
    if let Some(unknown) = file.ignore.iter().find(|it| can_be_ignored().all(|name| name != it.check)) {
        let error = Error::unknown("invariant or race", &unknown.check, can_be_ignored());
        return Err(error
            .help("see `towtank list invariants` and `towtank list races`")
            .within(root.nearest("ignore")));
    }
    match file.reproduces.as_ref().filter(|it| !names.contains(&it.violates.as_str())) {
        Some(it) => Err(Error::unknown("invariant", &it.violates, names).within(root.nearest("reproduces"))),
        None => Ok(()),
    }
}

fn custom_kinds(file: &File) -> Vec<String> {
    let applied =
        file.steps.iter().flat_map(|step| if let Action::Apply(objects) = &step.action { &objects[..] } else { &[] });
    let definitions = applied.map(|manifest| &manifest.object).filter(|object| object["kind"].str() == DEFINITION);
    let names = definitions.flat_map(|definition| {
        let names = &definition["spec"]["names"];
        [&names["kind"], &names["plural"], &names["singular"]].into_iter().chain(names["shortNames"].items())
    });
    names.filter_map(|name| name.as_str().map(String::from)).collect()
}

pub(super) fn require(holds: bool, otherwise: &str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::new(otherwise)) }
}

impl Scope<'_> {
    /// A custom kind has no resource until the run.
    pub(super) fn resource(&self, kind: &str) -> Result<Option<&Resource>, Error> {
        let name = kind.split('.').next().unwrap_or(kind);
        match self.registry.spelled(kind) {
            None if !self.custom_kinds.iter().any(|it| it.eq_ignore_ascii_case(name)) => {
                Err(Error::unknown_kind(kind, &self.custom_kinds))
            }
            resource => Ok(resource),
        }
    }

    /// For a kind that is compared as it is spelled.
    fn check_exact_kind(&self, kind: &str) -> Result<(), Error> {
        let is_exact = self.resource(kind)?.map_or(kind.starts_with(char::is_uppercase), |it| it.kind.name == kind);
        require(is_exact, "spell the kind as a manifest does").map_err(|error| error.about(kind))
    }

    fn selection(
        &self,
        kind: &str,
        namespace: &Option<String>,
        name: Option<&String>,
        labels: &Option<Labels>,
    ) -> Result<Selection, Error> {
        self.resource(kind)?;
        let labels = labels.clone().map(|labels| labels.0).unwrap_or_default();
        Ok(Selection {
            name: name.map(|name| name.as_str().into()),
            labels,
            ..Selection::of(kind, namespace.as_deref())
        })
    }

    fn ignore(
        &self,
        format::Ignore { check, kind, name, namespace, selector }: &format::Ignore,
    ) -> Result<Ignore, Error> {
        let names_objects = name.is_some() || namespace.is_some() || selector.is_some();
        require(kind.is_some() || !names_objects, "to accept a finding for some objects takes their `kind`")?;
        let objects = kind.as_ref().map(|kind| self.selection(kind, namespace, name.as_ref(), selector)).transpose()?;
        Ok(Ignore { check: check.as_str().into(), objects })
    }

    fn invariant(&self, invariant: &format::Invariant) -> Result<OwnInvariant, Error> {
        let format::Invariant { name, kind, namespace, selector, always, at_rest } = invariant.clone();
        let selection = self.selection(&kind, &namespace, None, &selector)?;
        require(always.is_some() || at_rest.is_some(), "an invariant needs `always` or `atRest`")?;
        Ok(OwnInvariant { name, selection, always, at_rest })
    }

    pub(super) fn step(&self, step: &format::Step, node: &Node) -> Result<Step, Error> {
        let body = node.nearest("action").entries().first().map_or(node, |(_, body)| body);
        if step.refused.iter().any(|code| !(400..600).contains(code)) {
            return Err(Error::new("`refused` takes an HTTP error code, such as 404 or 422").about("refused"));
        }
        let action = match (&step.action, self.write(step, body)?) {
            (_, Some(write)) => StepAction::Write { write, refused: step.refused.clone() },
            (Action::Settle, _) => StepAction::Settle,
            (Action::Advance(span), _) => StepAction::Advance(span.0),
            (Action::Hurry(span), _) => StepAction::Hurry(span.0),
            (Action::Upgrade(upgrade), _) => upgrade.to_plan(self.operators, node)?,
            (Action::Expect(expect), _) => StepAction::Expect(self.expect(expect, body)?),
            _ => StepAction::Fault(self.fault_step(step)?),
        };
        Ok(Step { action, place: Some(node.place.clone()), doubt: None })
    }

    /// What a step that is to be refused holds is not checked, as its mistake is the point.
    fn write(&self, step: &format::Step, body: &Node) -> Result<Option<WriteStep>, Error> {
        let is_refused = !step.refused.is_empty();
        Ok(Some(match &step.action {
            Action::Apply(manifests) => {
                let mut manifests = manifests.clone();
                for (manifest, node) in manifests.iter_mut().zip(body.items()) {
                    manifests::check(node, &self.custom_kinds, is_refused)?;
                    manifest.place = Some(node.place.clone());
                }
                WriteStep::Apply(manifests)
            }
            Action::Patch(patch) => self.patch(patch, body, is_refused)?,
            Action::Scale(format::Scale { kind, name, namespace, replicas }) => {
                WriteStep::Scale { object: self.selection(kind, namespace, Some(name), &None)?, replicas: *replicas }
            }
            Action::Delete(format::Delete { kind, name, namespace, selector, cascade, grace_period }) => {
                let objects = self.selection(kind, namespace, name.as_ref(), selector)?;
                require(name.is_some() != selector.is_some(), "`delete` needs either `name` or `selector`")?;
                WriteStep::Delete { objects, cascade: *cascade, grace_period: *grace_period }
            }
            Action::Evict(format::Evict { name, namespace, selector, grace_period }) => {
                require(name.is_some() != selector.is_some(), "`evict` needs either `name` or `selector`")?;
                let pods = self.selection(Kind::POD.name, namespace, name.as_ref(), selector)?;
                WriteStep::Evict { pods, grace_period: *grace_period }
            }
            Action::Drain(format::Drain { node, timeout, grace_period }) => WriteStep::Drain(Drain {
                node: node.as_str().into(),
                timeout: timeout.map(|span| span.0),
                grace_period: *grace_period,
            }),
            Action::Load(load) => self.load(load)?,
            _ => return Ok(None),
        }))
    }

    fn patch(&self, step: &PatchStep, body: &Node, is_refused: bool) -> Result<WriteStep, Error> {
        let patch = match (&step.merge, &step.strategic, &step.json) {
            (Some(merge), None, None) => Patch::Merge(merge.clone()),
            (None, Some(strategic), None) => Patch::Strategic(strategic.clone()),
            (None, None, Some(operations)) => Patch::Json(operations.iter().collect()),
            _ => return Err(Error::new("`patch` needs exactly one of `merge`, `strategic` and `json`")),
        };
        let subresource = step.subresource.unwrap_or_default();
        let resource = self.resource(&step.kind)?.filter(|_| !is_refused && subresource != Subresource::Scale);
        for partial in ["merge", "strategic"].iter().filter_map(|key| body.get(key)).filter(|it| !it.is_null()) {
            if !matches!(partial.value, Value::Map(_)) {
                return Err(partial.error("expected a map of the fields to change"));
            }
            resource.iter().try_for_each(|resource| check_field_names(partial, &resource.shape))?;
        }
        let object = self.selection(&step.kind, &step.namespace, Some(&step.name), &None)?;
        Ok(WriteStep::Patch { object, subresource, patch })
    }

    fn load(&self, step: &LoadStep) -> Result<WriteStep, Error> {
        step.kind.iter().try_for_each(|kind| self.resource(kind).map(drop))?;
        let series: Json = json! {
            "container": step.container.clone(),
            "each": step.each.clone(),
            "kind": step.kind.clone(),
            "labels": step.labels.clone().map(Map::from_iter),
            "metric": step.metric.as_str(),
            "name": step.name.clone(),
            "selector": step.selector.clone().map(String::from),
            "total": step.total.clone(),
        };
        Load::read(&series).map_err(Error::new)?;
        Ok(WriteStep::Load { namespace: Selection::namespace_or_default(step.namespace.as_deref()), series })
    }

    fn expect(&self, expect: &format::Expect, body: &Node) -> Result<Expect, Error> {
        if let Some((key, _)) = body.entries().iter().find(|(_, value)| value.is_null()) {
            return Err(key.error(format!("`{}` has no value, and would check nothing", key.text())));
        }
        if let Some((resource, partial)) = self.resource(&expect.kind)?.zip(body.get("match")) {
            check_partial(partial, resource)?;
        }
        let format::Expect { kind, name, namespace, selector, count, partial, that } = expect.clone();
        Ok(Expect {
            selection: self.selection(&kind, &namespace, name.as_ref(), &selector)?,
            count,
            partial,
            condition: that,
        })
    }
}
