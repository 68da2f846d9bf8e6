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

/// The endpoints that there should be.
#[derive(Default)]
pub(super) struct Wanted {
    /// Each under what it is known by while its conditions change.
    groups: Table<Group, Table<(Str, Str), Json>>,
    /// Slices that are right as they are, and have the rest. They may be added to.
    settled: Vec<EndpointSlice>,
}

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
    pub(super) fn beside(settled: Vec<EndpointSlice>) -> Wanted {
        Wanted { groups: Table::default(), settled }
    }

    pub(super) fn insert(&mut self, group: Group, endpoint: Json) {
        self.groups.entry(group).or_default().insert(identity(&endpoint), endpoint);
    }

    /// Asks for one slice with no endpoints, unless there is some other. By it a reader can tell a Service that has no
    /// pods from one that has not been synced.
    pub(super) fn or_placeholder(mut self, group: Group) -> Wanted {
        if self.groups.is_empty() && self.settled.is_empty() {
            self.groups.insert(group, Table::default());
        }
        self
    }

    /// Returns the slices that there should be beside the settled ones, and the existing ones that are left over.
    pub(super) fn pack(self, mut existing: Vec<EndpointSlice>, capacity: usize) -> (Vec<Packed>, Vec<EndpointSlice>) {
        let mut packed = Vec::new();
        let mut spare = VecDeque::new();
        for (group, mut endpoints) in self.groups {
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
            fill(&mut slices, &self.settled, &group, endpoints.into_values().collect(), capacity);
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
fn fill(
    slices: &mut Vec<Packed>,
    settled: &[EndpointSlice],
    group: &Group,
    mut unplaced: VecDeque<Json>,
    capacity: usize,
) {
    for slice in slices.iter_mut().filter(|slice| slice.is_written()) {
        let room = capacity.saturating_sub(slice.endpoints.len());
        slice.endpoints.extend(unplaced.drain(..room.min(unplaced.len())));
    }
    while !unplaced.is_empty() {
        let has_room = |endpoints: &[Json]| endpoints.len() + unplaced.len() <= capacity;
        // Of the settled slices, only the one that may be chosen is unpacked.
        let roomy = settled.iter().filter(|slice| has_room(slice.endpoints()) && Group::of(slice) == *group);
        if let Some(old) = roomy.max_by_key(|slice| slice.endpoints().len()) {
            slices.push(Packed { old: Some(old.clone()), group: group.clone(), endpoints: old.endpoints().to_vec() });
        }
        let roomy = slices.iter_mut().filter(|slice| has_room(&slice.endpoints));
        if let Some(slice) = roomy.max_by_key(|slice| slice.endpoints.len()) {
            return slice.endpoints.extend(unplaced);
        }
        let endpoints = unplaced.drain(..capacity.min(unplaced.len())).collect();
        slices.push(Packed { old: None, group: group.clone(), endpoints });
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use towtank_model::{Kind, Meta, Object, format_str, json};

    use super::*;

    fn endpoint(host: &u8) -> Json {
        json! { "addresses": [format_str!("10.0.0.{host}")] }
    }

    fn slice(hosts: &&[u8]) -> EndpointSlice {
        let body = json! { "addressType": "IPv4", "endpoints": Json::from_iter(hosts.iter().map(endpoint)) };
        Arc::new(Object::new(Kind::ENDPOINT_SLICE, Meta::default(), body)).into()
    }

    /// Packs into slices of 4. Returns the size of each and the request that it needs, and then any deletes.
    fn pack(existing: &[&[u8]], hosts: &[u8]) -> Vec<(usize, &'static str)> {
        pack_beside(&[], existing, hosts)
    }

    fn pack_beside(settled: &[&[u8]], existing: &[&[u8]], hosts: &[u8]) -> Vec<(usize, &'static str)> {
        let group = Group { address_type: "IPv4".into(), ports: Json::Null };
        let mut wanted = Wanted::beside(settled.iter().map(slice).collect());
        hosts.iter().for_each(|host| wanted.insert(group.clone(), endpoint(host)));
        let (packed, spare) = wanted.or_placeholder(group).pack(existing.iter().map(slice).collect(), 4);
        let request = |slice: &Packed| match slice.old {
            None => "create",
            Some(_) if slice.is_written() => "update",
            Some(_) => "none",
        };
        packed.iter().map(|it| (it.endpoints.len(), request(it))).chain(spare.iter().map(|_| (0, "delete"))).collect()
    }

    #[test]
    fn a_slice_that_is_written_anyway_is_filled_first() {
        assert_eq!(pack(&[&[1, 2, 3], &[4, 5]], &[1, 2, 3, 4, 6]), [(3, "none"), (2, "update")]);
    }

    #[test]
    fn new_endpoints_go_into_the_fullest_slice_that_takes_them_all() {
        assert_eq!(pack(&[&[1], &[2, 3]], &[1, 2, 3, 4, 5]), [(1, "none"), (4, "update")]);
    }

    #[test]
    fn one_create_is_preferred_to_two_updates() {
        let packed = pack(&[&[1, 2, 3], &[4, 5, 6]], &[1, 2, 3, 4, 5, 6, 7, 8]);
        assert_eq!(packed, [(3, "none"), (3, "none"), (2, "create")]);
    }

    #[test]
    fn a_settled_slice_is_added_to_and_makes_a_placeholder_needless() {
        assert_eq!(pack_beside(&[&[1], &[2, 3], &[4, 5, 6]], &[], &[7, 8]), [(4, "update")]);
        assert_eq!(pack_beside(&[&[1]], &[&[2]], &[]), [(0, "delete")]);
    }

    #[test]
    fn an_emptied_slice_is_reused() {
        assert_eq!(pack(&[&[1]], &[2]), [(1, "update")]);
    }

    #[test]
    fn a_service_without_pods_keeps_one_empty_slice() {
        assert_eq!(pack(&[&[1], &[2]], &[]), [(0, "update"), (0, "delete")]);
    }
}
