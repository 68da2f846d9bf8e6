//! Everything about a scenario that can be known to be wrong before it runs.

use towtank_apiserver::{Kind, Registry, Resource, Subresource};
use towtank_controllers::Load;

use super::format::{Action, File, Invariant, PatchStep, Step};
use super::manifests::{self, DEFINITION, check_field_names, check_partial, unknown_kind};
use super::orders::Names;
use super::{EXPECT, SETTLE, writes};
use crate::catalog::{bugs_named, controllers_named};
use crate::cluster::check_nodes;
use crate::input::{Error, Node};
use crate::invariants::BUILT_IN;

const MOST_REPLICAS: usize = 9;

struct Checker<'a> {
    file: &'a File,
    registry: Registry,
    /// Every spelling of the kinds that the scenario defines.
    custom_kinds: Vec<String>,
}

pub(super) fn check(file: &File, root: &Node) -> Result<(), Error> {
    let within = |key| move |error: Error| error.within(root.nearest(key));
    let checker = Checker { file, registry: Registry::default(), custom_kinds: custom_kinds(file) };
    checker.cluster(root.nearest("cluster"))?;
    checker.invariant_names(root)?;
    for (invariant, node) in file.invariants.iter().zip(root.nearest("invariants").items()) {
        checker.invariant(invariant).map_err(|error| error.within(node))?;
    }
    for (step, node) in file.steps.iter().zip(root.nearest("steps").items()) {
        let body = node.nearest("action").entries().first().map_or(node, |(_, body)| body);
        checker.step(step, body).map_err(|error| error.within(node))?;
    }
    controllers_named(&file.cluster.controllers).map_err(within("cluster"))?;
    bugs_named(&file.bugs).map_err(within("bugs"))?;
    bugs_named(file.reproduces.iter().flat_map(|it| &it.bugs)).map_err(within("reproduces")).map(drop)
}

fn custom_kinds(file: &File) -> Vec<String> {
    let applied = file.steps.iter().flat_map(Step::manifests);
    let definitions = applied.map(|manifest| &manifest.object).filter(|object| object["kind"].str() == DEFINITION);
    let names = definitions.flat_map(|definition| {
        let names = &definition["spec"]["names"];
        [&names["kind"], &names["plural"], &names["singular"]].into_iter().chain(names["shortNames"].items())
    });
    names.filter_map(|name| name.as_str().map(String::from)).collect()
}

fn require(holds: bool, otherwise: &str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::new(otherwise)) }
}

impl Checker<'_> {
    fn cluster(&self, node: &Node) -> Result<(), Error> {
        let cluster = &self.file.cluster;
        check_nodes(cluster.nodes).map_err(|why| node.nearest("nodes").error(why))?;
        cluster.pod_network().map_err(|why| node.nearest("podNetwork").error(why))?;
        for (key, count) in [("apiServers", cluster.api_servers), ("controllerManagers", cluster.controller_managers)] {
            if !(1..=MOST_REPLICAS).contains(&count) {
                return Err(node.nearest(key).error(format!("`{key}` must be from 1 to {MOST_REPLICAS}")));
            }
        }
        Ok(())
    }

    fn invariant_names(&self, root: &Node) -> Result<(), Error> {
        let mut names: Vec<_> = BUILT_IN.iter().map(|invariant| invariant.name).collect();
        if let Some(unknown) = self.file.ignore.iter().find(|name| !names.contains(&name.as_str())) {
            return Err(Error::unknown("invariant", unknown, names).within(root.nearest("ignore")));
        }
        names.extend([EXPECT, SETTLE]);
        for (invariant, node) in self.file.invariants.iter().zip(root.nearest("invariants").items()) {
            if names.contains(&invariant.name.as_str()) {
                return Err(node.nearest("name").error(format!("the name `{}` is taken", invariant.name)));
            }
            names.push(&invariant.name);
        }
        match self.file.reproduces.as_ref().filter(|it| !names.contains(&it.violates.as_str())) {
            Some(it) => Err(Error::unknown("invariant", &it.violates, names).within(root.nearest("reproduces"))),
            None => Ok(()),
        }
    }

    /// A custom kind has no resource until the run.
    fn resource(&self, kind: &str) -> Result<Option<&Resource>, Error> {
        let name = kind.split('.').next().unwrap_or(kind);
        match self.registry.spelled(kind) {
            None if !self.custom_kinds.iter().any(|it| it.eq_ignore_ascii_case(name)) => {
                Err(unknown_kind(kind, &self.custom_kinds))
            }
            resource => Ok(resource),
        }
    }

    fn invariant(&self, invariant: &Invariant) -> Result<(), Error> {
        self.resource(&invariant.kind)?;
        require(invariant.always.is_some() || invariant.at_rest.is_some(), "an invariant needs `always` or `atRest`")
    }

    fn step(&self, step: &Step, body: &Node) -> Result<(), Error> {
        let is_refused = step.refused.is_some();
        if step.refused.is_some_and(|code| !(400..600).contains(&code)) {
            return Err(Error::new("`refused` takes an HTTP error code, such as 404 or 422").about("refused"));
        }
        match &step.action {
            Action::Apply(_) => {
                body.items().iter().try_for_each(|it| manifests::check(it, &self.custom_kinds, is_refused))
            }
            Action::Patch(patch) => self.patch(patch, body, is_refused),
            Action::Scale(scale) => self.resource(&scale.kind).map(drop),
            Action::Delete(delete) => {
                self.resource(&delete.kind)?;
                require(
                    delete.name.is_some() != delete.selector.is_some(),
                    "`delete` needs either `name` or `selector`",
                )
            }
            Action::Evict(evict) => {
                require(evict.name.is_some() != evict.selector.is_some(), "`evict` needs either `name` or `selector`")
            }
            Action::Load(load) => {
                load.kind.iter().try_for_each(|kind| self.resource(kind).map(drop))?;
                Load::read(&writes::series(load)).map(drop).map_err(Error::new)
            }
            Action::Expect(expect) => self.expect(&expect.kind, body),
            _ => {
                let kind = |text: &str| Ok(self.resource(text)?.map_or(Kind { name: "", group: "" }, |it| it.kind));
                Names { cluster: &self.file.cluster, kind: &kind }.order(step).map(drop)
            }
        }
    }

    fn expect(&self, kind: &str, body: &Node) -> Result<(), Error> {
        if let Some((key, _)) = body.entries().iter().find(|(_, value)| value.is_null()) {
            return Err(key.error(format!("`{}` has no value, and would check nothing", key.text())));
        }
        self.resource(kind)?
            .zip(body.get("match"))
            .map_or(Ok(()), |(resource, partial)| check_partial(partial, resource))
    }

    fn patch(&self, patch: &PatchStep, body: &Node, is_refused: bool) -> Result<(), Error> {
        let given = [patch.merge.is_some(), patch.strategic.is_some(), patch.json.is_some()];
        require(
            given.iter().filter(|it| **it).count() == 1,
            "`patch` needs exactly one of `merge`, `strategic` and `json`",
        )?;
        let resource =
            self.resource(&patch.kind)?.filter(|_| !is_refused && patch.subresource != Some(Subresource::Scale));
        for partial in ["merge", "strategic"].iter().filter_map(|key| body.get(key)).filter(|it| !it.is_null()) {
            if !matches!(partial.value, crate::input::Value::Map(_)) {
                return Err(partial.error("expected a map of the fields to change"));
            }
            resource.iter().try_for_each(|resource| check_field_names(partial, &resource.shape))?;
        }
        Ok(())
    }
}
