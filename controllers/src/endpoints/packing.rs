//! Spreading endpoints over slices with as few writes as can be.
//!
//! Each write to a slice is sent to every node. So an endpoint stays in the slice that it is in, and slices are never
//! merged or evened out for their own sake.

use std::collections::VecDeque;

use towtank_model::api::EndpointSlice;
use towtank_model::{Json, Str, Table};

/// What the endpoints of one slice have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Group {
    pub(super) address_type: Str,
    pub(super) ports: Json,
}

/// The endpoints that there should be, each under what it is known by while its conditions change.
#[derive(Default)]
pub(super) struct Wanted(Table<Group, Table<(Str, Str), Json>>);

/// A slice as it should be. It is new if there is no `old` one.
pub(super) struct Packed {
    pub(super) old: Option<EndpointSlice>,
    pub(super) group: Group,
    pub(super) endpoints: Vec<Json>,
}

/// An endpoint's address and the name of its pod.
fn identity(endpoint: &Json) -> (Str, Str) {
    (
        endpoint["addresses"].items().first().map(Json::to_str).unwrap_or_default(),
        endpoint["targetRef"]["name"].to_str(),
    )
}

impl Group {
    fn of(slice: &EndpointSlice) -> Group {
        Group { address_type: slice.body["addressType"].to_str(), ports: slice.body["ports"].clone() }
    }
}

impl Packed {
    /// Whether the slice is new or its endpoints have changed, so that it costs a write in any case.
    fn is_written(&self) -> bool {
        self.old.as_ref().is_none_or(|old| old.endpoints() != self.endpoints)
    }
}

impl Wanted {
    pub(super) fn insert(&mut self, group: Group, endpoint: Json) {
        self.0.entry(group).or_default().insert(identity(&endpoint), endpoint);
    }

    /// Asks for one slice with no endpoints, unless there is some other. By it a reader can tell a Service that has no
    /// pods from one that has not been synced.
    pub(super) fn or_placeholder(mut self, group: Group) -> Wanted {
        if self.0.is_empty() {
            self.0.insert(group, Table::default());
        }
        self
    }

    /// Returns the slices that there should be, and those of the existing ones that are left over.
    pub(super) fn pack(self, mut existing: Vec<EndpointSlice>, capacity: usize) -> (Vec<Packed>, Vec<EndpointSlice>) {
        let mut packed = Vec::new();
        let mut spare = VecDeque::new();
        for (group, mut endpoints) in self.0 {
            let is_placeholder = endpoints.is_empty();
            let mut slices = Vec::new();
            for old in existing.extract_if(.., |slice| Group::of(slice) == group) {
                // To keep an endpoint takes it off the list, so one that is in two slices stays only in the first.
                let kept: Vec<_> =
                    old.endpoints().iter().filter_map(|it| endpoints.swap_remove(&identity(it))).collect();
                if kept.is_empty() && !(is_placeholder && slices.is_empty()) {
                    spare.push_back(old);
                } else {
                    slices.push(Packed { old: Some(old), group: group.clone(), endpoints: kept });
                }
            }
            if is_placeholder && slices.is_empty() {
                slices.push(Packed { old: None, group: group.clone(), endpoints: Vec::new() });
            }
            fill(&mut slices, &group, endpoints.into_values().collect(), capacity);
            packed.append(&mut slices);
        }
        spare.extend(existing);
        // One update does for a delete and a create. The address type of a slice cannot change, so it must match.
        for slice in packed.iter_mut().filter(|slice| slice.old.is_none()) {
            let fits = |old: &EndpointSlice| Group::of(old).address_type == slice.group.address_type;
            slice.old = spare.iter().position(fits).and_then(|index| spare.remove(index));
        }
        (packed, spare.into())
    }
}

/// Places the endpoints that are in no slice yet.
///
/// Slices that must be written anyway are filled first. The rest goes into the fullest slice that takes it all, or else
/// into new ones, since one create is cheaper than several updates.
fn fill(slices: &mut Vec<Packed>, group: &Group, mut homeless: VecDeque<Json>, capacity: usize) {
    for slice in slices.iter_mut().filter(|slice| slice.is_written()) {
        let room = capacity.saturating_sub(slice.endpoints.len());
        slice.endpoints.extend(homeless.drain(..room.min(homeless.len())));
    }
    while !homeless.is_empty() {
        let roomy = slices.iter_mut().filter(|slice| slice.endpoints.len() + homeless.len() <= capacity);
        if let Some(slice) = roomy.max_by_key(|slice| slice.endpoints.len()) {
            return slice.endpoints.extend(homeless);
        }
        let endpoints = homeless.drain(..capacity.min(homeless.len())).collect();
        slices.push(Packed { old: None, group: group.clone(), endpoints });
    }
}
