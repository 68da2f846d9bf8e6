//! From files and folders to scenarios.

use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};

use towtank_controllers::Bugs;

use super::counterexample::Counterexample;
use super::format::{Action, File};
use super::normal_form::{is_empty, is_scenario, normal_file, with_application};
use super::operators::Operator;
use super::to_plan::to_plan;
use super::{Intake, Reproduces, Scenario, manifests, scheduler};
use crate::catalog::bugs_named;
use crate::comparison::{SAME_CREATES_AND_DELETES, SAME_END_STATE};
use crate::control_plane;
use crate::error::Error;
use crate::input::{Node, Reader, STANDARD_INPUT, files_under, kustomization_at};
use crate::plan::{ClusterSpec, Command, Manifest, Plan, Step, StepAction, WriteStep};
use crate::supervisor::{Launching, Supervisor};
use crate::text::quoted;

/// How scenarios are read. The default is for those that have no operators.
#[derive(Clone, Default)]
pub struct Loader {
    /// Those of the command line, by name. Each is added, or replaces the command of the file's own.
    pub operators: Vec<(String, Command)>,
    /// That of the command line, which replaces the file's own. It is absolute.
    pub control_plane: Option<PathBuf>,
    /// Whether a file may say what is started.
    pub enables_exec: bool,
    /// What operators are run with.
    pub launching: Option<Launching>,
    /// What is done to the manifests, and how they are judged.
    pub intake: Intake,
}

/// Changes a cluster before the steps are read, as a test does that brings its operators along.
pub(crate) type Adapt<'a> = &'a dyn Fn(&mut ClusterSpec) -> Result<(), Error>;

impl Loader {
    /// The scenario of a file, or those under a folder.
    ///
    /// A file of manifests that no scenario applies is a scenario of its own. In a folder of nothing but manifests they
    /// all make one, as they would for `kubectl apply`.
    pub fn load_all(&self, path: &Path) -> Result<Vec<Scenario>, Error> {
        if !path.is_dir() || kustomization_at(path).is_some() {
            return Ok(vec![self.load(&[path])?]);
        }
        let mut scenarios = Vec::new();
        let mut plain = Vec::new();
        for file in files_under(path)? {
            let mut reader = Reader::new();
            let documents = reader.read(&file)?;
            if documents.iter().any(is_scenario) {
                scenarios.push(self.build(&file, documents, Vec::new(), &mut reader, &|_| Ok(()))?);
            } else if !documents.is_empty() {
                plain.push(file);
            }
        }
        if scenarios.is_empty() {
            return Ok(vec![self.load(&[path])?]);
        }
        plain.retain(|file| !scenarios.iter().any(|scenario| scenario.was_read_from(file)));
        for file in plain {
            scenarios.push(self.load(&[file])?);
        }
        Ok(scenarios)
    }

    /// Any number of files and folders of manifests as one application, and at most one scenario file, which is about
    /// that application. The first names it.
    pub fn load(&self, paths: &[impl AsRef<Path>]) -> Result<Scenario, Error> {
        self.load_for(paths, &|_| Ok(()))
    }

    pub(crate) fn load_for(&self, paths: &[impl AsRef<Path>], adapt: Adapt) -> Result<Scenario, Error> {
        let mut reader = Reader::new();
        let each = paths.iter().map(|path| manifests::documents_at(path.as_ref(), &mut reader));
        let mut each = each.collect::<Result<Vec<_>, _>>()?;
        let scenario = each.iter().position(|documents| matches!(&documents[..], [only] if is_scenario(only)));
        // So it is when the command that was to render them has failed.
        if let Some(empty) =
            each.iter().position(Vec::is_empty).filter(|_| each.len() > 1 && each.iter().flatten().all(is_scenario))
        {
            return Err(is_empty(paths[empty].as_ref()));
        }
        let (documents, application) = match scenario.map(|index| each.remove(index)) {
            Some(scenario) => (scenario, each.concat()),
            None => (each.concat(), Vec::new()),
        };
        let mut scenario = self.build(paths[0].as_ref(), documents, application, &mut reader, adapt)?;
        scenario.flags.extend((paths.len() > 1).then(|| "--together".into()));
        scenario.paths = paths.iter().map(|path| path.as_ref().into()).collect();
        Ok(scenario)
    }

    pub(crate) fn parse(&self, path: &Path, text: &str) -> Result<Scenario, Error> {
        let mut reader = Reader::new();
        self.build(path, reader.parse(path, text.as_bytes())?, Vec::new(), &mut reader, &|_| Ok(()))
    }

    /// `application` has the manifests that a scenario is about, if they are given beside it.
    fn build(
        &self,
        path: &Path,
        mut documents: Vec<Node>,
        application: Vec<Node>,
        reader: &mut Reader,
        adapt: Adapt,
    ) -> Result<Scenario, Error> {
        let has_steps =
            |it: &Node| is_scenario(it) && (application.is_empty() || !it.nearest("steps").items().is_empty());
        let is_plain = !documents.iter().any(has_steps);
        if let Some(second) = application.iter().find(|it| is_scenario(it)) {
            return Err(second.error("only one of the paths can be a scenario"));
        } else if !application.is_empty() {
            documents = vec![with_application(documents.remove(0), application)?];
        }
        let mut root = normal_file(path, documents, reader)?;
        let config = root
            .get_mut("cluster")
            .and_then(|it| it.get_mut("scheduler"))
            .filter(|it| it.scalar().is_some_and(|it| it.as_str().is_some()));
        if let Some(named) = config {
            let path = named.path().with_file_name("").join(named.text());
            *named = scheduler::document_at(&path, reader).map_err(|error| error.within(named))?;
        }
        let (mut notes, dumped) = self.intake.complete(&mut root, is_plain)?;
        let mut file: File = root.deserialize()?;
        let own_commands = self.add_operators(&mut file);
        let mut plan = to_plan(&file, &root, self.intake.namespace.as_deref(), adapt)?;
        if is_plain && !plan.operators.each.is_empty() {
            plan.steps = plan.steps.into_iter().flat_map(operators_first).collect();
        }
        let mut named =
            file.counterexample.iter().map(|it| &it.violates).chain(file.reproduces.iter().map(|it| &it.violates));
        plan.operators.always_compares =
            named.any(|it| [SAME_CREATES_AND_DELETES, SAME_END_STATE].contains(&it.as_str()));
        let supervisor = self.supervisor(&plan, &own_commands).map_err(|error| {
            root.get("operators").or(root.nearest("cluster").get("controlPlane")).into_iter().fold(error, Error::within)
        })?;
        let reproduces =
            file.reproduces.map(|it| Ok(Reproduces { bugs: bugs_named(&it.bugs)?, violates: it.violates }));
        let mut reproduces = reproduces.transpose().map_err(|error: Error| error.within(root.nearest("reproduces")))?;
        if plan.cluster.control_plane.is_some() {
            notes.push(control_plane::NOTE.into());
            let unmade = reproduces.take_if(|it| it.bugs != Bugs::default());
            notes.extend(
                unmade.map(|_| "`reproduces` was not checked, as the real controllers have no switches".into()),
            );
        }
        let inputs = reader.paths.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let name = file.name.unwrap_or_else(|| name_of(path));
        let description = file.description.unwrap_or_default();
        let counterexample = Counterexample::of(file.counterexample, &name, &plan);
        let repeated = |key: &Node| format!("{}: the key `{}` is repeated, and the last counts", key.place, key.text());
        Ok(Scenario {
            name,
            description,
            path: path.into(),
            paths: Vec::new(),
            dumped,
            inputs,
            is_plain,
            reproduces,
            counterexample,
            plan,
            supervisor: supervisor.map(|it| AssertUnwindSafe(Box::new(it))),
            flags: self.flags(),
            is_strict: self.intake.is_strict,
            accepted: [file.accept, self.intake.accepted.clone()].concat(),
            notes,
            warnings: reader.repeated_keys.iter().map(repeated).collect(),
        })
    }

    /// Returns, as a shell would have them, the commands in which the file still has a say. A variable is a say too.
    fn add_operators(&self, file: &mut File) -> Vec<String> {
        let is_given = |name: &str| self.operators.iter().any(|(given, _)| given == name);
        let own = file.operators.iter().filter(|it| !is_given(&it.name) || !it.env.is_empty()).map(|it| {
            let variables = it.env.iter().map(|(name, value)| format!("{name}={} ", quoted([value])));
            variables.chain([quoted(&it.command)]).collect()
        });
        let upgrades = file.steps.iter().filter_map(|step| match &step.action {
            Action::Upgrade(upgrade) => Some(quoted(&upgrade.command)),
            _ => None,
        });
        let real = file.cluster.control_plane.as_ref().filter(|_| self.control_plane.is_none());
        let own = own.chain(upgrades).chain(real.map(|it| format!("the control plane in {}", it.display()))).collect();
        file.cluster.control_plane = self.control_plane.clone().or(file.cluster.control_plane.take());
        for (name, Command { words, folder }) in self.operators.clone() {
            let index = file.operators.iter().position(|it| it.name == name).unwrap_or_else(|| {
                file.operators.push(Operator { name, ..Operator::default() });
                file.operators.len() - 1
            });
            file.operators[index].command = words;
            file.operators[index].working_dir = Some(folder);
        }
        own
    }

    fn supervisor(&self, plan: &Plan, own_commands: &[String]) -> Result<Option<Supervisor>, Error> {
        match &self.launching {
            _ if plan.operators.each.is_empty() && plan.cluster.control_plane.is_none() => Ok(None),
            None if plan.operators.each.is_empty() => {
                Err(Error::new("only `towtank run` and `explore` start a `controlPlane`"))
            }
            None => {
                Err(Error::new("only the towtank command starts `operators`").help("in a test, use `Test::operator`"))
            }
            Some(_) if !self.enables_exec && !own_commands.is_empty() => {
                Err(Error::new(format!("this file would run: {}", own_commands.join("; ")))
                    .help("if you trust it, add --enable-exec"))
            }
            Some(launching) => Supervisor::new(plan, launching).map(Some),
        }
    }

    /// Those that have the command line read a file in this way.
    fn flags(&self) -> Vec<String> {
        let operators =
            self.operators.iter().flat_map(|(name, it)| ["--operator".into(), format!("{name}={}", quoted(&it.words))]);
        self.enables_exec
            .then(|| "--enable-exec".into())
            .into_iter()
            .chain(operators)
            .chain(self.control_plane.iter().map(|it| format!("--control-plane={}", it.display())))
            .chain(self.intake.flags())
            .collect()
    }
}

fn name_of(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or(path.as_os_str()).to_string_lossy();
    if path == Path::new(STANDARD_INPUT) { "stdin".into() } else { stem.into_owned() }
}

/// An operator is installed, and is up, before anybody gives it work.
fn operators_first(step: Step) -> Vec<Step> {
    if step.manifests().is_empty() {
        return vec![step];
    }
    let (custom, built_in): (Vec<_>, Vec<_>) = step.manifests().iter().cloned().partition(Manifest::is_custom);
    let apply = |manifests| StepAction::Write { write: WriteStep::Apply(manifests), refused: Vec::new() };
    [apply(built_in), StepAction::Settle, apply(custom)].map(|action| Step { action, ..step.clone() }).into()
}
