//! From a dependent to the owners that it concerns, and from an owner's template to a dependent.

use std::cell::Ref;
use std::rc::Rc;
use std::time::Duration;

use towtank_model::api::{Pod, PodTemplate, Typed};
use towtank_model::{Json, Key, Kind, Meta, Object, Selector, format_str, json, names};

use super::cache::have_same_controller;
use super::claim::refers_to;
use super::{Cache, Context, Delta, OwnerClient, Purpose, Queue, Recorder, Retries, SelectorCache, Setup};

/// A kind that selects its dependents by label.
pub(crate) trait Workload: Typed {
    /// The name under which its controller reports events.
    const REPORTER: &str;
    /// What a dependent gains when it is adopted, and loses when it is released.
    const FINALIZER: Option<&str> = None;
    /// How long a change to a dependent waits for others to join it.
    const BATCH: Duration = Duration::ZERO;
    const RETRIES: Retries = Retries::USUAL;

    /// Which objects may be its dependents.
    fn selector(&self) -> Selector;
}

/// The objects that a controller reconciles, and its queue of them.
pub(crate) struct Owners<W> {
    pub(crate) cache: Cache<W>,
    pub(crate) queue: Queue,
    events: Recorder,
    selectors: Rc<SelectorCache>,
}

impl<K: Typed> Cache<K> {
    /// The object of this cache that controls the dependent, if the cache has it.
    pub(crate) fn controller_of(&self, cx: &Context, dependent: &Object) -> Option<K> {
        self.peek_controller_of(cx, dependent).as_deref().cloned()
    }

    fn peek_controller_of(&self, cx: &Context, dependent: &Object) -> Option<Ref<'_, K>> {
        let reference = dependent.controller().filter(|reference| reference.kind == K::KIND.name)?;
        self.peek(&dependent.key.namespace, &reference.name).filter(|owner| refers_to(cx, reference, owner))
    }

    /// What a workload's selector matches, whoever controls it.
    pub(crate) fn selected_by(&self, owner: &impl Workload) -> Vec<K> {
        let mut objects = self.in_namespace(&owner.key.namespace);
        let selector = owner.selector();
        objects.retain(|object| selector.matches(&object.labels));
        objects
    }
}

impl<W: Workload> Owners<W> {
    pub(crate) fn new(setup: &Setup) -> Owners<W> {
        let owners = Owners {
            cache: setup.cache(),
            queue: Queue::retrying(setup, W::RETRIES),
            events: Recorder::new(setup, W::REPORTER),
            selectors: Rc::default(),
        };
        setup.on(&owners.selectors, |selectors, delta: Delta<W>| match delta {
            Delta::Updated { old, new } if old.body["spec"]["selector"] == new.body["spec"]["selector"] => {}
            _ => selectors.follow(&delta, |owner| Some(owner.selector())),
        });
        owners
    }

    /// A client for one sync of this owner.
    pub(crate) fn client_for<'a>(&'a self, owner: &'a W) -> OwnerClient<'a> {
        OwnerClient::new(&self.events, owner)
    }

    pub(crate) fn controller_of(&self, dependent: &Object) -> Option<W> {
        self.cache.controller_of(&self.events.cx, dependent)
    }

    /// Queues whoever has lost this dependent, has it, or might adopt it.
    pub(crate) fn wake<K: Typed>(&self, delta: &Delta<K>) {
        // Every controller hears of every pod, and most have no owners at all.
        if self.cache.is_empty() {
            return;
        }
        let dependent = delta.object();
        let may_be_newly_adoptable = match delta {
            Delta::Added(_) => true,
            // A resync shows no change, and the owners get one of their own.
            Delta::Updated { old, new } if old.resource_version == new.resource_version => return,
            Delta::Updated { old, new } if !have_same_controller(old, new) => {
                self.wake_controller_of(old);
                true
            }
            Delta::Updated { old, new } => old.labels != new.labels || old.uid != new.uid,
            Delta::Deleted(_) => false,
        };
        if dependent.controller().is_some() {
            self.wake_controller_of(dependent);
        } else if may_be_newly_adoptable && !dependent.is_deleting() {
            self.wake_selecting(dependent);
        }
    }

    /// No event tells that a pod has been ready for long enough, so the owner is queued for when the next one has.
    pub(crate) fn await_availability(&self, owner: &Key, pods: &[Pod], min_ready_seconds: i64) {
        let now = self.events.cx.now();
        let waits =
            pods.iter().take_while(|_| min_ready_seconds > 0).filter_map(|pod| pod.available_at(min_ready_seconds));
        if let Some(next) = waits.filter(|time| *time > now).min() {
            self.queue.add_at(owner, next, Purpose::Work);
        }
    }

    /// Queues an owner after the wait of its kind, for a change to one of its dependents.
    pub(crate) fn add_batched(&self, owner: &Key) {
        if W::BATCH.is_zero() {
            self.queue.add(owner);
        } else {
            self.queue.add_at(owner, self.events.cx.now() + W::BATCH, Purpose::Work);
        }
    }

    fn wake_controller_of(&self, dependent: &Object) {
        self.cache.peek_controller_of(&self.events.cx, dependent).inspect(|owner| self.add_batched(&owner.key));
    }

    /// Queues every owner whose selector matches the dependent.
    pub(crate) fn wake_selecting(&self, dependent: &Object) {
        self.selectors.selecting(dependent).iter().for_each(|owner| self.add_batched(owner));
    }
}

/// A pod of this template, controlled by `owner` and named after it by the server.
pub(crate) fn new_pod(owner: &Object, template: PodTemplate) -> Object {
    let prefix = format_str!("{}-", owner.key.name);
    let meta = Meta {
        // The hyphen is left out if it would make the prefix too long for a name.
        generate_name: if names::dns_subdomain(&format_str!("{prefix}x")).is_none() {
            prefix
        } else {
            owner.key.name.clone()
        },
        labels: template.labels().clone(),
        annotations: template.annotations().clone(),
        finalizers: template.finalizers().iter().map(Json::to_str).collect(),
        owner_references: [owner.controller_reference()].into(),
        ..Meta::named(owner.key.sibling(""))
    };
    Object::new(Kind::POD, meta, json! { "spec": template.spec().0 })
}
