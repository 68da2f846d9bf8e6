//! From a file's syntax to a plan. On the way it finds everything that can be known to be wrong before a run.

use towtank_apiserver::{Json, Kind, Map, Patch, Registry, Resource, Subresource, json};
use towtank_controllers::Load;

use super::format::{self, Action, File, Labels, LoadStep, PatchStep};
use super::manifests::{self, DEFINITION, check_field_names, check_partial};
use super::nodes::{self, Zones};
use super::{cluster, operators, pods};
use crate::catalog::bugs_named;
use crate::cluster::OPERATOR_RUNS;
use crate::comparison::OPERATOR_CHECKS;
use crate::driver::SETTLE;
use crate::error::Error;
use crate::input::{Node, Value};
use crate::invariants::{EXPECT, built_in_checks};
use crate::plan::{
    ClusterSpec, Condition, Drain, Expect, Ignore, Operators, OwnInvariant, Plan, Schedule, Selection, Step,
    StepAction, WriteStep,
};
use crate::upstream::RACES;

/// What the names in a file's steps can mean.
pub(super) struct Scope<'a> {
    pub(super) cluster: &'a ClusterSpec,
    pub(super) operators: &'a Operators,
    pub(super) registry: Registry,
    /// Every spelling of the kinds that the scenario defines.
    pub(super) custom_kinds: Vec<String>,
    /// For the steps that name none.
    pub(super) namespace: Option<&'a str>,
    pub(super) zones: Zones,
    pub(super) invariants: &'a [format::Invariant],
}

/// `adapt` changes the cluster before the steps are read, as a test does that brings its operators along.
pub(super) fn to_plan(
    file: &File,
    root: &Node,
    namespace: Option<&str>,
    adapt: &dyn Fn(&mut ClusterSpec) -> Result<(), Error>,
) -> Result<Plan, Error> {
    let mut cluster = cluster::to_plan(&file.cluster, root.nearest("cluster"))?;
    cluster.kubelets = pods::kubelets(file, root)?.into();
    adapt(&mut cluster)?;
    let zones = nodes::add_pools(&mut cluster, file, root)?;
    let operators = operators::to_plan(file, root, &mut cluster)?;
    check_room(&cluster).map_err(|error| error.at(root.nearest("cluster").nearest("podNetwork")))?;
    check_invariant_names(file, root)?;
    let scope = Scope {
        cluster: &cluster,
        operators: &operators,
        registry: Registry::default(),
        custom_kinds: custom_kinds(file, &cluster),
        namespace,
        zones,
        invariants: &file.invariants,
    };
    for (field, node) in file.ignore_fields.iter().zip(root.nearest("ignoreFields").items()) {
        scope.check_exact_kind(&field.kind).map_err(|error| error.within(node))?;
    }
    let invariants = file.invariants.iter().zip(root.nearest("invariants").items());
    let invariants = invariants.map(|(it, node)| scope.invariant(it, node).map_err(|error| error.within(node)));
    let invariants = invariants.collect::<Result<_, _>>()?;
    let steps = file.steps.iter().zip(root.nearest("steps").items());
    let steps = steps.map(|(step, node)| scope.steps(step, node).map_err(|error| error.within(node)));
    let ignore = file.ignore.iter().zip(root.nearest("ignore").items());
    let ignore = ignore.map(|(it, node)| scope.ignore(it).map_err(|error| error.within(node)));
    Ok(Plan {
        seed: file.seed,
        schedule: if file.schedule == format::Schedule::Calm { Schedule::Calm } else { Schedule::Random },
        invariants,
        steps: steps.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect(),
        bugs: bugs_named(&file.bugs).map_err(|error| error.within(root.nearest("bugs")))?,
        ignore: ignore.collect::<Result<_, _>>()?,
        max_events: file.max_events,
        cluster,
        operators,
        ..Plan::default()
    })
}

fn check_room(cluster: &ClusterSpec) -> Result<(), Error> {
    let network = cluster.pod_network.unwrap_or_default();
    let blocks = network.blocks();
    let nodes = cluster.kubelet_count();
    require(blocks >= nodes, &format!("{network} has room for {blocks} of the {nodes} nodes"))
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

/// Those of an add-on are among them, as they too have no built-in schema.
fn custom_kinds(file: &File, cluster: &ClusterSpec) -> Vec<String> {
    let applied =
        file.steps.iter().flat_map(|step| if let Action::Apply(objects) = &step.action { &objects[..] } else { &[] });
    let definitions = applied.map(|manifest| &manifest.object).filter(|object| object["kind"].str() == DEFINITION);
    let names = definitions.flat_map(|definition| {
        let names = &definition["spec"]["names"];
        [&names["kind"], &names["plural"], &names["singular"]].into_iter().chain(names["shortNames"].items())
    });
    let added = cluster.controllers.kinds().flat_map(|definition| definition.storage.spellings());
    names.filter_map(Json::as_str).chain(added).map(String::from).collect()
}

fn check_variables<'a>(
    condition: &Option<Condition>,
    others: impl Iterator<Item = &'a str>,
    node: &Node,
) -> Result<(), Error> {
    condition.as_ref().map_or(Ok(()), |it| it.check_variables(others).map_err(|why| node.error(why)))
}

pub(super) fn require(holds: bool, otherwise: &str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::new(otherwise)) }
}

impl<'a> Scope<'a> {
    /// For steps that stand in no scenario.
    pub(super) fn of(cluster: &'a ClusterSpec, operators: &'a Operators, registry: Registry) -> Scope<'a> {
        Scope {
            cluster,
            operators,
            registry,
            custom_kinds: Vec::new(),
            namespace: None,
            zones: Zones::default(),
            invariants: &[],
        }
    }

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

    pub(super) fn selection(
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
            ..Selection::of(kind, namespace.as_deref().or(self.namespace))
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

    fn invariant(&self, invariant: &format::Invariant, node: &Node) -> Result<OwnInvariant, Error> {
        let format::Invariant { name, kind, namespace, selector, with, enabled, tolerate, always, at_rest } =
            invariant.clone();
        let selection = self.selection(&kind, &namespace, None, &selector)?;
        require(always.is_some() || at_rest.is_some(), "an invariant needs `always` or `atRest`")?;
        require(always.is_some() || tolerate.is_none(), "`tolerate` is for `always`")?;
        require(!with.contains_key("items"), "`items` are the objects of `kind`; give these another name")?;
        for (key, condition) in [("always", &always), ("atRest", &at_rest)] {
            check_variables(condition, with.keys().map(String::as_str), node.nearest(key))?;
        }
        let variable = |(variable, it): (&String, &format::Objects)| {
            Ok((variable.as_str().into(), self.selection(&it.kind, &it.namespace, it.name.as_ref(), &it.selector)?))
        };
        let with = with.iter().map(variable).collect::<Result<_, Error>>()?;
        let (is_enabled, tolerate) = (enabled.unwrap_or(true), tolerate.map(|span| span.0));
        Ok(OwnInvariant { name, selection, with, is_enabled, always, tolerate, at_rest })
    }

    fn switch(&self, invariant: &str, is_enabled: bool) -> Result<StepAction, Error> {
        let known = self.invariants.iter().map(|it| &it.name);
        if known.clone().all(|name| name != invariant) {
            return Err(
                Error::unknown("invariant", invariant, known).help("only one under `invariants` can be switched")
            );
        }
        Ok(StepAction::Switch { invariant: invariant.into(), is_enabled })
    }

    fn steps(&self, step: &format::Step, node: &Node) -> Result<Vec<Step>, Error> {
        self.for_each_node(step)?.iter().map(|step| self.step(step, node)).collect()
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
            (Action::Enable(invariant), _) => self.switch(invariant, true)?,
            (Action::Disable(invariant), _) => self.switch(invariant, false)?,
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
            Action::Drain(format::Drain { node, wait, timeout, grace_period }) => WriteStep::Drain(Drain {
                node: node.as_str().into(),
                timeout: timeout.map(|span| span.0),
                grace_period: *grace_period,
                is_awaited: wait.unwrap_or(true),
            }),
            Action::Cordon(node) => nodes::cordon(node, true),
            Action::Uncordon(node) => nodes::cordon(node, false),
            Action::AddNode(pool) => WriteStep::AddNodes(pool.to_plan()?),
            Action::RemoveNode(node) => nodes::remove(node),
            Action::Rollout(rollout) => rollout.to_plan(self)?,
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
        require(step.name.is_some() != step.selector.is_some(), "`patch` needs either `name` or `selector`")?;
        let objects = self.selection(&step.kind, &step.namespace, step.name.as_ref(), &step.selector)?;
        Ok(WriteStep::Patch { objects, subresource, patch })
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
        Ok(WriteStep::Load {
            namespace: Selection::namespace_or_default(step.namespace.as_deref().or(self.namespace)),
            series,
        })
    }

    fn expect(&self, expect: &format::Expect, body: &Node) -> Result<Expect, Error> {
        if let Some((key, _)) = body.entries().iter().find(|(_, value)| value.is_null()) {
            return Err(key.error(format!("`{}` has no value, and would check nothing", key.text())));
        }
        if let Some((resource, partial)) = self.resource(&expect.kind)?.zip(body.get("match")) {
            check_partial(partial, resource)?;
        }
        let format::Expect { kind, name, namespace, selector, count, partial, that } = expect.clone();
        check_variables(&that, [].into_iter(), body.nearest("that"))?;
        Ok(Expect {
            selection: self.selection(&kind, &namespace, name.as_ref(), &selector)?,
            count,
            partial,
            condition: that,
        })
    }
}
