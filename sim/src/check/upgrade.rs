//! Applying one release over another, and pruning what only the old one has.

use towtank_apiserver::patch::LAST_APPLIED;
use towtank_apiserver::{Json, Kind, Map, Patch, Registry, Server, Set, Subresource, json};

use super::causes::Cause;
use super::trials::{Checker, Stage, Trial, workloads};
use crate::cluster::Halt;
use crate::driver::{Refusal, requests};
use crate::past::{Subject, subject_of};
use crate::plan::{Manifest, Plan, Selection, Step, StepAction, WriteStep};
use crate::report::REFUSED_EDIT;
use crate::rollout::remaining;
use crate::scenario::Scenario;
use crate::text::shortened;

fn manifests_of(plan: &Plan) -> Vec<Manifest> {
    plan.steps.iter().flat_map(Step::accepted_manifests).cloned().collect()
}

/// The old release, and those of the scenario's own steps that do not depend on the new one.
pub(super) fn steps_before_upgrade(old: &Plan, new: &Plan) -> Vec<Step> {
    let sets_the_scene = |step: &&Step| match &step.action {
        StepAction::Switch { .. } | StepAction::Write { write: WriteStep::AddNodes(_) | WriteStep::Drain(_), .. } => {
            true
        }
        StepAction::Write { write: WriteStep::Patch { objects, .. } | WriteStep::Delete { objects, .. }, .. } => {
            Registry::default().spelled(&objects.kind).is_some_and(|it| it.kind == Kind::NODE)
        }
        _ => false,
    };
    let own = new.steps.iter().filter(sets_the_scene).cloned();
    old.steps.iter().cloned().chain([StepAction::Settle.into()]).chain(own).collect()
}

impl Checker {
    pub(super) fn upgrade(&mut self, stage: &Stage, old: &Scenario) -> Result<(), Halt> {
        let driver = stage.driver;
        stage.driver.cluster.world().record.failed_hooks.clear();
        for workload in driver.look(workloads).iter().filter(|it| remaining(it).is_some()) {
            self.results
                .notes
                .insert(format!("not checked in the upgrade: {workload}, as it is not up in the old release"));
        }
        let foreign = restore_records(stage, &old.dumped)?;
        let subjects = |manifests: &[Manifest]| -> Set<Subject> {
            let address = |it: &Manifest| {
                driver
                    .look(|server| requests::address(server, &it.object).map(|(it, key)| (it.stored_kind(), key)).ok())
            };
            manifests.iter().filter_map(address).collect()
        };
        let mut old = manifests_of(&old.plan);
        old.retain(|it| {
            !it.is_hook() && !it.is_groundwork() && it.helm_words("resource-policy").all(|it| it != "keep")
        });
        // The new release may serve a custom kind in other versions, so these are looked up before it is applied.
        let old = &subjects(&old) - &foreign;
        self.observe(stage, &Trial::Upgrade, |this| {
            let new = manifests_of(&this.plan);
            let refusals = driver.attempt(&WriteStep::Apply(new.clone()))?;
            this.refused_edits(refusals, &Trial::Upgrade);
            this.failed_hooks(stage, Some(&Trial::Upgrade));
            for pruned in old.difference(&subjects(&new)) {
                driver.attempt(&WriteStep::Delete {
                    objects: Selection::only(pruned),
                    cascade: None,
                    grace_period: None,
                })?;
                this.results.notes.insert(format!("the upgrade deletes {} {}", pruned.0, pruned.1));
            }
            let all = driver.look(workloads);
            all.iter().try_for_each(|workload| this.await_rollout(stage, workload, &Trial::Upgrade).map(drop))
        })
    }

    pub(super) fn refused_edits(&mut self, refusals: Vec<Refusal>, trial: &Trial) {
        for Refusal { status, about } in refusals {
            let Some(about) = about else {
                self.results.notes.insert(format!("not checked in {trial}: {}", status.message));
                continue;
            };
            let cause = |it: &towtank_apiserver::Cause| {
                // It may quote a whole template, and what matters comes last.
                let why =
                    it.message.rsplit_once(": ").filter(|_| it.message.len() > 200).map_or(&*it.message, |it| it.1);
                Cause::new(format!("{}: {}", it.field, shortened(why, 300))).change(&about, &it.field)
            };
            let mut causes: Vec<_> = status.causes.iter().map(cause).collect();
            causes.extend(causes.is_empty().then(|| Cause::new(status.message.clone())));
            self.find(REFUSED_EDIT, about, format!("is refused with {}", status.code), Some(trial), causes);
        }
    }
}

/// Only what somebody has applied is removed by the next apply, and not all that the cluster had added in a dump.
/// Gives the objects that neither kubectl nor Helm has made, which are of no release.
fn restore_records(stage: &Stage, dumped: &[Json]) -> Result<Set<Subject>, Halt> {
    let mut foreign = Set::default();
    for object in dumped {
        let stored = |server: &Server| {
            let (resource, key) = requests::address(server, object).ok()?;
            server.peek(resource.stored_kind(), &key).filter(|it| it.controller().is_none()).map(|it| subject_of(it))
        };
        let Some(subject) = stage.driver.look(stored) else { continue };
        let annotations = object.at("metadata.annotations");
        let record = Map::from_iter([(LAST_APPLIED, annotations[LAST_APPLIED].as_str().unwrap_or("{}"))]);
        let patch = Patch::Merge(json! { "metadata": json! { "annotations": record } });
        stage.driver.attempt(&WriteStep::Patch {
            objects: Selection::only(&subject),
            subresource: Subresource::None,
            patch,
        })?;
        if annotations[LAST_APPLIED].is_null() && annotations["meta.helm.sh/release-name"].is_null() {
            foreign.insert(subject);
        }
    }
    stage.driver.settle().map(|()| foreign)
}
