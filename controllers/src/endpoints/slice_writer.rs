//! Writes the EndpointSlices of one manager, and knows when its cache is behind those writes.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use towtank_model::api::{EndpointSlice, SERVICE_NAME};
use towtank_model::{Key, Kind, Map, Meta, Object, Reason, Result, Selector, Str, Table, Time, format_str, json};

use super::packing::{Packed, Wanted};
use super::trigger_times;
use crate::runtime::{Cache, Context, Delta, Purpose, Queue, Setup, Tolerate, unless_terminating};

const MANAGED_BY: &str = "endpointslice.kubernetes.io/managed-by";
/// How long a sync waits after somebody else has changed a slice, as they may be about to change more.
const DELAY: Duration = Duration::from_secs(1);

/// What the EndpointSlice controller and the mirroring controller each write their slices with.
pub(super) struct SliceWriter {
    cx: Context,
    /// The value of the `managed-by` label. Slices with any other are left alone.
    manager: &'static str,
    capacity: usize,
    slices: Cache<EndpointSlice>,
    /// By Service and UID, the generation that each slice was last given, or `None` if it was deleted.
    written: RefCell<Table<Key, Table<Str, Option<i64>>>>,
}

/// What every slice of one Service has.
pub(super) struct SliceMeta {
    /// The Service, or the Endpoints that are mirrored.
    pub(super) owner: Arc<Object>,
    pub(super) labels: Map,
    /// Without these, a slice keeps what it has.
    pub(super) annotations: Option<Map>,
}

/// What is to become of the slices of one Service.
pub(super) struct Plan {
    /// The new ones are first.
    to_write: Vec<Object>,
    to_delete: Vec<EndpointSlice>,
    pub(super) unchanged: Vec<EndpointSlice>,
}

impl SliceWriter {
    pub(super) fn new(setup: &Setup, manager: &'static str, capacity: usize) -> SliceWriter {
        SliceWriter { cx: setup.context(), manager, capacity, slices: setup.cache(), written: RefCell::default() }
    }

    /// The Service that a slice is for, if the slice is this manager's.
    fn service_of(&self, slice: &Meta) -> Option<Key> {
        let name =
            slice.labels.get_str(SERVICE_NAME).filter(|_| slice.labels.get_str(MANAGED_BY) == Some(self.manager));
        name.map(|name| slice.key.sibling(name))
    }

    /// Queues the Service of a slice that somebody else has changed.
    pub(super) fn slice_changed(&self, delta: &Delta<EndpointSlice>, queue: &Queue) {
        let wake = |service: &Key| queue.add_at(service, self.cx.now() + DELAY, Purpose::Work);
        let slice = delta.object();
        let service = self.service_of(delta.object());
        // A slice whose labels were changed is lost to its former Service, which must not wait to see it in the cache.
        if let Delta::Updated { old, .. } = delta
            && let Some(former) = self.service_of(old).filter(|former| Some(former) != service.as_ref())
        {
            self.take_record(&former, old);
            wake(&former);
        }
        let Some(service) = service else { return };
        let is_own_write = match delta {
            Delta::Deleted(_) => self.take_record(&service, slice) == Some(None),
            _ => self.record(&service, slice).is_some_and(|written| written.is_none_or(|it| it >= slice.generation)),
        };
        if !is_own_write {
            wake(&service);
        }
    }

    /// What was last done to the slice: `Some(None)` if it was deleted, and `None` if nothing is known.
    fn record(&self, service: &Key, slice: &Meta) -> Option<Option<i64>> {
        self.written.borrow().get(service)?.get(&slice.uid).copied()
    }

    fn take_record(&self, service: &Key, slice: &Meta) -> Option<Option<i64>> {
        self.written.borrow_mut().get_mut(service)?.swap_remove(&slice.uid)
    }

    fn note(&self, service: &Key, slice: &Meta, generation: Option<i64>) {
        self.written.borrow_mut().entry(service.clone()).or_default().insert(slice.uid.clone(), generation);
    }

    pub(super) fn has_slices_of(&self, service: &Key) -> bool {
        !self.cached(service).is_empty() || self.written.borrow().contains_key(service)
    }

    pub(super) fn forget(&self, service: &Key) {
        self.written.borrow_mut().swap_remove(service);
    }

    fn own_labels(&self, service: &Key) -> Map {
        Map::from_iter([(MANAGED_BY, self.manager), (SERVICE_NAME, &service.name)])
    }

    pub(super) fn cached(&self, service: &Key) -> Vec<EndpointSlice> {
        self.slices.matching(&service.namespace, &Selector::from_labels(&self.own_labels(service)))
    }

    /// Whether the cache lacks a slice that was written, has an older generation of it, or still has one that was
    /// deleted.
    pub(super) fn is_behind(&self, service: &Key, cached: &[EndpointSlice]) -> bool {
        let generations: Table<_, _> = cached.iter().map(|slice| (&slice.uid, slice.generation)).collect();
        self.written.borrow().get(service).into_iter().flatten().any(|(uid, written)| match written {
            Some(_) => generations.get(uid) < written.as_ref(),
            None => generations.contains_key(uid),
        })
    }

    /// How to turn the cached slices into the wanted ones.
    pub(super) fn plan(&self, common: &SliceMeta, wanted: Wanted, mut cached: Vec<EndpointSlice>) -> Plan {
        cached.retain(|slice| !slice.is_deleting());
        // The slices of an earlier owner of this name are not reused, as the garbage collector is about to delete them.
        let (own, foreign): (Vec<_>, Vec<_>) = cached.into_iter().partition(|it| it.is_controlled_by(&common.owner));
        let (mut packed, spare) = wanted.pack(own, self.capacity);
        packed.sort_by_key(|slice| slice.old.is_some());
        let mut plan = Plan { to_write: Vec::new(), to_delete: [spare, foreign].concat(), unchanged: Vec::new() };
        for slice in packed {
            let old = slice.old.clone();
            match self.changed(common, slice) {
                Some(slice) => plan.to_write.push(slice),
                None => plan.unchanged.extend(old),
            }
        }
        plan
    }

    /// It creates, then updates, then deletes, so that no slice goes before the one that takes over its endpoints is
    /// there.
    pub(super) async fn write(&self, common: &SliceMeta, plan: Plan, trigger_time: Option<Time>) -> Result<()> {
        let service = &common.owner.key;
        let client = self.cx.client();
        // A change that comes while the first slice is on its way must already count as one to a Service with slices.
        self.written.borrow_mut().entry(service.clone()).or_default();
        for mut slice in plan.to_write {
            // This is no part of the plan, so that a new time alone causes no write.
            trigger_times::stamp(&mut slice, trigger_time);
            // A slice without a version is new. A deleted owner gets none, or it would race with the garbage collector.
            let written = match slice.resource_version {
                0 if common.owner.is_deleting() => continue,
                0 => self.cx.client_for(&common.owner).create(slice).await,
                _ => client.update(slice).await,
            };
            match written {
                Ok(slice) => self.note(service, &slice, Some(slice.generation)),
                Err(status) => return unless_terminating(status),
            }
        }
        self.delete(service, plan.to_delete).await
    }

    pub(super) async fn delete(&self, service: &Key, slices: Vec<EndpointSlice>) -> Result<()> {
        for slice in slices.iter().filter(|slice| !slice.is_deleting()) {
            self.cx.client().delete(slice).await.tolerate(Reason::NotFound)?;
            self.note(service, slice, None);
        }
        Ok(())
    }

    /// The slice as it should be written, or `None` if it needs no write.
    fn changed(&self, common: &SliceMeta, Packed { old, group, endpoints }: Packed) -> Option<Object> {
        let owner = &common.owner;
        let new = || Meta {
            generate_name: format_str!("{}-", owner.key.name),
            owner_references: [owner.controller_reference()].into(),
            ..Meta::named(owner.key.sibling(""))
        };
        let mut meta = old.as_ref().map_or_else(new, |old| old.meta.clone());
        meta.labels = common.labels.clone();
        meta.labels.overlay(&self.own_labels(&owner.key));
        meta.annotations = common.annotations.clone().unwrap_or(meta.annotations);
        let endpoints = (!endpoints.is_empty()).then_some(endpoints);
        let body = json! { "addressType": group.address_type, "endpoints": endpoints, "ports": group.ports };
        // A stored slice has a null for an empty list, so the bodies are compared field by field.
        let has_body = |old: &Object| ["addressType", "endpoints", "ports"].iter().all(|it| old.body[it] == body[it]);
        let is_as_wanted = old.is_some_and(|old| old.meta == meta && has_body(&old));
        (!is_as_wanted).then(|| Object::new(Kind::ENDPOINT_SLICE, meta, body))
    }
}
