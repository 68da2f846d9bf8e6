//! Applying manifests as kubectl does, and Helm's hooks among them as Helm does.

use std::sync::Arc;
use std::time::Duration;

use towtank_apiserver::api::{Pod, has_condition};
use towtank_apiserver::{Action, DeleteOptions, Json, Kind, Object, Propagation, Request};
use towtank_controllers::default_storage_class;

use super::steps::Judge;
use super::{Driver, requests};
use crate::cluster::{FailedHook, Halt};
use crate::past::subject_of;
use crate::plan::{Manifest, Selection, Storage};
use crate::references::{Makers, needs, template_in};

/// A quota limits nothing until its controller has counted, which on a cluster is before kubectl's next request.
const TIME_TO_COUNT: Duration = Duration::from_millis(25);
/// As Helm's `--timeout`.
const HOOK_TIMEOUT: Duration = Duration::from_mins(5);
const POLL: Duration = Duration::from_millis(100);

impl Driver {
    pub(super) fn apply(&self, manifests: &[Manifest], judge: Judge) -> Result<(), Halt> {
        self.note_needs(manifests);
        let (hooks, rest): (Vec<_>, Vec<_>) = manifests.iter().partition(|it| it.is_hook());
        let (first, rest): (Vec<_>, Vec<_>) = rest.into_iter().partition(|it| !hooks.is_empty() && it.is_groundwork());
        let is_upgrade = !hooks.is_empty() && rest.iter().any(|it| self.stored(it).is_some());
        let [before, after] =
            if is_upgrade { ["pre-upgrade", "post-upgrade"] } else { ["pre-install", "post-install"] };
        first.into_iter().try_for_each(|manifest| self.apply_one(manifest, judge))?;
        self.run_hooks(&hooks, before, judge)?;
        rest.into_iter().try_for_each(|manifest| self.apply_one(manifest, judge))?;
        self.find_makers();
        self.run_hooks(&hooks, after, judge)
    }

    /// Each is built only once the one before it is stored, which may be its owner or its definition.
    fn apply_one(&self, manifest: &Manifest, judge: Judge) -> Result<(), Halt> {
        self.place.replace(manifest.place.clone());
        if manifest.kind() == Kind::STORAGE_CLASS.name {
            self.make_way_for(&manifest.object)?;
        }
        let is_installed = self.has_programs && manifest.kind() == Kind::CUSTOM_RESOURCE_DEFINITION.name;
        let apply = if is_installed { requests::install } else { requests::apply };
        self.send(self.look(|server| apply(server, &manifest.object)), judge)?;
        if manifest.kind() == Kind::RESOURCE_QUOTA.name { self.run_until(self.now() + TIME_TO_COUNT) } else { Ok(()) }
    }

    /// The class that a cluster starts with only stands in for the user's own, which may well have its name.
    fn make_way_for(&self, class: &Json) -> Result<(), Halt> {
        let is_zonal = self.cluster.spec().storage == Storage::Any;
        let stand_in = default_storage_class(is_zonal);
        let stored = self.look(|server| server.peek(stand_in.kind, &stand_in.key).cloned());
        let Some(stored) = stored.filter(|it| it.annotations == stand_in.annotations) else { return Ok(()) };
        let differs = |field: &&str| class[*field].is_set() && class[*field] != stored.body[*field];
        let is_default =
            stand_in.annotations.iter().all(|(key, value)| class.at("metadata.annotations")[key.as_str()] == *value);
        if stored.key.name == class.at("metadata.name").str() {
            if ["provisioner", "volumeBindingMode"].iter().any(differs) {
                self.write(Request::new(stored.kind, stored.key.clone(), Action::Delete(Box::default())))?.ok();
            }
        } else if is_default && is_zonal {
            // Of two defaults the newer wins, but these would be of one second.
            let mut demoted = Object::clone(&stored);
            demoted.annotations = Default::default();
            self.write(Request::update(demoted))?.ok();
        }
        Ok(())
    }

    fn stored(&self, manifest: &Manifest) -> Option<Arc<Object>> {
        self.look(|server| {
            let (resource, key) = requests::address(server, &manifest.object).ok()?;
            server.peek(resource.stored_kind(), &key).cloned()
        })
    }

    fn run_hooks(&self, hooks: &[&Manifest], event: &str, judge: Judge) -> Result<(), Halt> {
        let mut hooks: Vec<_> = hooks.iter().filter(|it| it.helm_words("hook").any(|word| word == event)).collect();
        let weight = |hook: &Manifest| hook.helm_words("hook-weight").next().and_then(|it| it.parse::<i64>().ok());
        // Helm goes by name where the weights are equal, and a Job there waits for what comes after it. It cannot here.
        hooks.sort_by_key(|it| (weight(it).unwrap_or(0), it.is_task(), it.object.at("metadata.name").str()));
        let mut have_succeeded = true;
        for hook in &hooks {
            let mut policies = hook.helm_words("hook-delete-policy").peekable();
            if policies.peek().is_none() || policies.any(|it| it == "before-hook-creation") {
                self.remove_hook(hook)?;
            }
            self.apply_one(hook, judge)?;
            self.find_makers();
            have_succeeded &= !hook.is_task() || self.await_hook(hook)?;
        }
        // What has failed is kept, so that the report can tell why.
        let is_spent = |hook: &&&&Manifest| hook.helm_words("hook-delete-policy").any(|it| it == "hook-succeeded");
        hooks.iter().filter(|it| have_succeeded && is_spent(it)).try_for_each(|hook| self.remove_hook(hook))
    }

    /// Returns whether it has succeeded.
    fn await_hook(&self, hook: &Manifest) -> Result<bool, Halt> {
        let deadline = self.now() + HOOK_TIMEOUT;
        // One that is gone has finished, and has had no time to live.
        while let Some(task) = self.stored(hook) {
            let status = &task.body["status"];
            if has_condition(status, "Complete") || status["phase"].str() == "Succeeded" {
                break;
            }
            let has_failed = has_condition(status, "Failed") || Pod::from(task.clone()).status().is_terminal();
            if has_failed || self.now() >= deadline {
                let world = &mut *self.cluster.world();
                let near = [Kind::EVENT, Kind::POD].map(|kind| world.server().peek_all(kind, &task.key.namespace));
                let mut scene = Vec::from_iter(near.into_iter().flatten().cloned());
                scene.sort_by_key(|it| subject_of(it));
                world.record.failed_hooks.push(FailedHook { hook: task, scene });
                return Ok(false);
            }
            self.run_until(self.now() + POLL)?;
        }
        Ok(true)
    }

    fn remove_hook(&self, hook: &Manifest) -> Result<(), Halt> {
        // Helm spares a definition, as all of its objects would go with it.
        let Some(stored) = self.stored(hook).filter(|it| it.kind != Kind::CUSTOM_RESOURCE_DEFINITION) else {
            return Ok(());
        };
        let options = DeleteOptions { propagation: Some(Propagation::Background), ..DeleteOptions::default() };
        self.write(Request::new(stored.kind, stored.key.clone(), Action::Delete(options.into())))?.ok();
        let deadline = self.now() + HOOK_TIMEOUT;
        while self.stored(hook).is_some() && self.now() < deadline {
            self.run_until(self.now() + POLL)?;
        }
        self.check()
    }

    fn note_needs(&self, manifests: &[Manifest]) {
        for manifest in manifests {
            let metadata = &manifest.object["metadata"];
            let namespace = Selection::namespace_or_default(metadata["namespace"].as_str());
            for need in needs(template_in(manifest.kind(), &manifest.object).spec(), &namespace) {
                self.needed.borrow_mut().push((need.kind, need.key.sibling(metadata["name"].str()), need.key));
            }
        }
    }

    /// This cannot wait until the end, as a hook and its roles may be gone by then.
    fn find_makers(&self) {
        let world = &mut *self.cluster.world();
        let mut found = Vec::new();
        let mut makers = Makers::of(world.server());
        self.needed.borrow_mut().retain(|(kind, needer, key)| {
            let is_filled = |it: &Arc<Object>| !it.body["data"].map().is_empty();
            if world.server().peek(*kind, key).is_some_and(is_filled) {
                return false;
            }
            let maker = makers.maker_of(*kind, key, needer).map(ToString::to_string);
            maker.map(|maker| found.push(((*kind, key.clone()), maker))).is_none()
        });
        world.record.makers.extend(found);
    }
}
