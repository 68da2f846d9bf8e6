//! A Service's Endpoints and EndpointSlices list just its pods, and each of them once.

use std::sync::Arc;

use towtank_apiserver::api::{Pod, SERVICE_NAME, Service, Typed};
use towtank_apiserver::{Json, Key, Kind, Multiset, Object, SelectorIndex, Set, Str, Table};
use towtank_controllers::named;

use super::{AtRest, Finding, Invariant, Verdict, Violation, Violations, Write};
use crate::plan::Actor;

/// Of more pods than this, an Endpoints object lists only some.
const MOST_ADDRESSES: usize = 1000;

/// By name, whether each pod is ready.
type Listing<'a> = Table<&'a str, bool>;

#[derive(Default)]
pub(super) struct EndpointsCurrent {
    /// The Endpoints that somebody else wrote last. The controller does not watch for that.
    edited: Set<Key>,
}

#[derive(Debug, thiserror::Error)]
#[error("at rest, Pod {pod} is {} in the {} of {service}, and should be {}", listed_as(*is), plural(*kind), listed_as(*should_be))]
pub(crate) struct WronglyListed {
    pub(crate) service: Arc<Object>,
    pub(crate) kind: Kind,
    pod: Str,
    /// Whether it is ready, if it is listed.
    is: Option<bool>,
    should_be: Option<bool>,
}

impl Finding for WronglyListed {}

#[derive(Debug, thiserror::Error)]
#[error("{actor} put Pod {pod} in {slice}, although {twin} of the same Service lists it")]
struct ListedTwice {
    actor: Actor,
    pod: Str,
    slice: Arc<Object>,
    twin: Arc<Object>,
}

impl Finding for ListedTwice {}

impl Invariant for EndpointsCurrent {
    fn follows(&self, kind: Kind) -> bool {
        kind == Kind::ENDPOINTS
    }

    fn on_write(&mut self, Write { actor, change, .. }: &Write) -> Verdict {
        if actor.controller == named::ENDPOINTS || change.current().is_none() {
            self.edited.swap_remove(&change.object.key);
        } else {
            self.edited.insert(change.object.key.clone());
        }
        Ok(())
    }

    fn at_rest(&self, rest: &AtRest) -> Violations {
        let mut found = Vec::new();
        let mut slices: Table<Key, Vec<&Json>> = Table::default();
        for slice in rest.server.peek_all(Kind::ENDPOINT_SLICE, "").filter(|it| is_of_service(it) && !it.is_deleting())
        {
            let service = slice.key.sibling(slice.labels.get_str(SERVICE_NAME).unwrap_or_default());
            slices.entry(service).or_default().extend(slice.body["endpoints"].items());
        }
        for (service, pods) in selections(rest).into_values() {
            let is_ready = |pod: &Pod| service.spec().publishes_unready() || pod.is_ready() && !pod.is_deleting();
            let wanted = |is_listed: &dyn Fn(&Pod) -> bool| -> Listing {
                pods.iter().filter(|pod| is_listed(pod)).map(|pod| (pod.key.name.as_str(), is_ready(pod))).collect()
            };
            if rest.runs(named::ENDPOINTS) && !self.edited.contains(&service.key) && pods.len() <= MOST_ADDRESSES {
                let spec = service.spec();
                let stored = rest.server.peek(Kind::ENDPOINTS, &service.key);
                let has_port = |pod: &Pod| {
                    spec.ports().next().is_none() || spec.ports().any(|it| it.number_in(pod.spec()).is_some())
                };
                let wanted = wanted(&|pod| has_port(pod) && (!pod.is_deleting() || spec.publishes_unready()));
                let listed = stored.map(|it| addresses(it)).unwrap_or_default();
                found.extend(compare(&service, Kind::ENDPOINTS, &listed, &wanted).err());
            }
            // The controller gives up on a Service while one of its pods is on a node that is gone.
            let has_node = |pod: &Pod| rest.server.peek(Kind::NODE, &Key::cluster(pod.spec().node_name())).is_some();
            if rest.runs(named::ENDPOINT_SLICE) && !service.is_deleting() && pods.iter().all(has_node) {
                let listed = slices.get(&service.key).into_iter().flatten();
                let listed = listed.map(|it| (it["targetRef"]["name"].str(), it["conditions"]["ready"].is_true()));
                found.extend(compare(&service, Kind::ENDPOINT_SLICE, &listed.collect(), &wanted(&|_| true)).err());
            }
        }
        found
    }
}

fn is_of_service(slice: &Object) -> bool {
    slice.labels.get_str("endpointslice.kubernetes.io/managed-by") == Some("endpointslice-controller.k8s.io")
}

/// Each Service whose controllers are free to write, with those of its pods that have an address.
fn selections(rest: &AtRest) -> Table<Key, (Service, Vec<Pod>)> {
    let mut index = SelectorIndex::default();
    let mut selections = Table::default();
    for service in rest.server.peek_all(Kind::SERVICE, "").cloned().map(Service::from) {
        let is_free = !rest.is_refused(&service) && rest.has_live_namespace(&service);
        if let Some(selector) = service.spec().selector().filter(|_| is_free) {
            index.set(&service.key, Some(selector));
            selections.insert(service.key.clone(), (service, Vec::new()));
        }
    }
    for pod in rest.server.peek_all(Kind::POD, "") {
        for service in index.selecting(pod) {
            selections[&service].1.extend(Some(Pod::from(pod.clone())).filter(Pod::is_addressable));
        }
    }
    selections
}

fn addresses(endpoints: &Object) -> Listing<'_> {
    let sides = endpoints.body["subsets"]
        .items()
        .iter()
        .flat_map(|it| [(&it["addresses"], true), (&it["notReadyAddresses"], false)]);
    sides.flat_map(|(list, ready)| list.items().iter().map(move |it| (it["targetRef"]["name"].str(), ready))).collect()
}

fn compare(service: &Service, kind: Kind, listed: &Listing, wanted: &Listing) -> Verdict {
    let Some(pod) = listed.keys().chain(wanted.keys()).find(|pod| listed.get(*pod) != wanted.get(*pod)) else {
        return Ok(());
    };
    let [is, should_be] = [listed, wanted].map(|listing| listing.get(pod).copied());
    let finding = WronglyListed { service: service.shared().clone(), kind, pod: (*pod).into(), is, should_be };
    let others = [(kind, service.key.clone()), (Kind::POD, service.key.sibling(*pod))];
    Err(Violation::new(finding).about([service.shared()]).about_keys(others))
}

fn listed_as(is_ready: Option<bool>) -> &'static str {
    match is_ready {
        Some(true) => "listed as ready",
        Some(false) => "listed as not ready",
        None => "left out",
    }
}

fn plural(kind: Kind) -> &'static str {
    if kind == Kind::ENDPOINTS { "Endpoints" } else { "EndpointSlices" }
}

#[derive(Default)]
pub(super) struct OneSlicePerPod {
    /// By the UID of their Service.
    slices: Table<Str, Siblings>,
}

/// The slices of one Service.
#[derive(Default)]
struct Siblings {
    by_name: Table<Str, Arc<Object>>,
    /// By their ports and the name of a pod, how often they list it.
    listings: Multiset<(Json, Str)>,
}

impl Siblings {
    fn insert(&mut self, slice: &Arc<Object>) {
        self.by_name.insert(slice.key.name.clone(), slice.clone());
        pods_in(slice).for_each(|pod| self.listings.insert(&listing(slice, pod)));
    }

    fn remove(&mut self, name: &Str) {
        let Some(slice) = self.by_name.swap_remove(name) else { return };
        pods_in(&slice).for_each(|pod| self.listings.remove(&listing(&slice, pod)));
    }
}

fn listing(slice: &Object, pod: &str) -> (Json, Str) {
    (slice.body["ports"].clone(), pod.into())
}

fn pods_in(slice: &Object) -> impl Iterator<Item = &str> {
    slice.body["endpoints"].items().iter().map(|endpoint| endpoint["targetRef"]["name"].str())
}

impl Invariant for OneSlicePerPod {
    fn follows(&self, kind: Kind) -> bool {
        kind == Kind::ENDPOINT_SLICE
    }

    fn on_write(&mut self, Write { actor, change, .. }: &Write) -> Verdict {
        if let Some(owner) = change.previous.as_ref().and_then(|before| before.controller())
            && let Some(siblings) = self.slices.get_mut(&owner.uid)
        {
            siblings.remove(&change.object.key.name);
        }
        let slice = change.current().filter(|it| is_of_service(it) && !it.is_deleting());
        let Some((slice, service)) = slice.and_then(|slice| Some((slice, slice.controller()?))) else { return Ok(()) };
        let siblings = self.slices.entry(service.uid.clone()).or_default();
        // A slice that somebody else has touched may not be in the controller's cache as it is.
        if actor.controller != named::ENDPOINT_SLICE {
            return Ok(());
        }
        let mut added: Set<_> = pods_in(slice).collect();
        change.previous.iter().flat_map(|before| pods_in(before)).for_each(|pod| _ = added.swap_remove(pod));
        added.retain(|pod| siblings.listings.count(&listing(slice, pod)) > 0);
        for twin in siblings.by_name.values().filter(|it| !added.is_empty() && it.body["ports"] == slice.body["ports"])
        {
            if let Some(pod) = pods_in(twin).find(|pod| added.contains(pod)) {
                let finding = ListedTwice { actor: *actor, pod: pod.into(), slice: slice.clone(), twin: twin.clone() };
                return Err(Violation::new(finding).about([slice, twin]));
            }
        }
        siblings.insert(slice);
        Ok(())
    }
}
