//! The node IPAM controller: gives each node a block of the pod network as its `podCIDR`.
//!
//! No two nodes share a block, and a node waits for one only while none is free. The nodes themselves are the only
//! lasting record, so after a restart the allocator learns what is taken from the first list, before any worker starts.
//! A sync reserves a free block in memory, and then patches the node.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use towtank_model::api::Node;
use towtank_model::{Key, Patch, Reason, Result, Set, Str, Subresource, Table, json};

use crate::runtime::{Cache, Context, Delta, Queue, Recorder, Setup, Severity};
use crate::{Bug, PodNetwork};

/// How often one sync tries the patch before it fails.
const TRIES_AT_ONCE: usize = 3;

struct Allocator {
    cx: Context,
    network: PodNetwork,
    nodes: Cache<Node>,
    queue: Queue,
    events: Recorder,
    /// The UID of the node that has each block, or is being given it.
    holders: RefCell<Table<usize, Str>>,
    /// The search goes round, so that a block rests for as long as possible before its next use.
    next: Cell<usize>,
    /// The nodes that found the network full.
    waiting: RefCell<Set<Key>>,
}

pub(crate) fn start(setup: &Setup) {
    let this = Rc::new(Allocator {
        cx: setup.context(),
        network: setup.host.pod_network(),
        nodes: setup.cache(),
        queue: Queue::new(setup),
        events: Recorder::new(setup, "cidrAllocator"),
        holders: RefCell::default(),
        next: Cell::new(0),
        waiting: RefCell::default(),
    });
    setup.on(&this, Allocator::node_changed);
    setup.run(&this, &this.queue, 4, Allocator::sync);
}

impl Allocator {
    fn node_changed(&self, delta: Delta<Node>) {
        let is_new = match &delta {
            Delta::Deleted(node) => return self.release(node),
            Delta::Updated { old, new } if old.uid == new.uid => false,
            // After a gap in the watch, a node that was deleted and made again looks like one that changed.
            Delta::Updated { old, .. } => {
                self.release(old);
                true
            }
            Delta::Added(_) => true,
        };
        let node = delta.object();
        // A block is freed only when its node is really gone. One that a finalizer holds still runs pods in it
        // (kubernetes#127792).
        if node.is_deleting() && self.cx.has(Bug::CidrReleaseOnDeletionTimestamp) {
            self.release(node);
        } else if let Some(cidr) = node.spec().pod_cidr() {
            self.holders.borrow_mut().extend(self.network.blocks_of(cidr).map(|block| (block, node.uid.clone())));
        } else if is_new || self.tries_again() {
            self.queue.add(&node.key);
        }
    }

    /// Whether a node that was left without a block gets another chance: after a failed write, when it changes, and
    /// when a block is freed. Otherwise one failure leaves it without for good (kubernetes#28879).
    fn tries_again(&self) -> bool {
        !self.cx.has(Bug::CidrNoRequeue)
    }

    fn release(&self, node: &Node) {
        self.holders.borrow_mut().retain(|_, holder| *holder != node.uid);
        self.waiting.take().iter().filter(|_| self.tries_again()).for_each(|key| self.queue.add(key));
    }

    /// The block for this node, or `None` if the network is full.
    ///
    /// A block stays reserved after a failure, as the write may have gone through.
    fn reserve(&self, node: &Node) -> Option<usize> {
        let mut holders = self.holders.borrow_mut();
        if let Some((reserved, _)) = holders.iter().find(|(_, holder)| **holder == node.uid) {
            return Some(*reserved);
        }
        let mut candidates = (self.next.get()..self.network.blocks()).chain(0..self.next.get());
        let block = candidates.find(|block| !holders.contains_key(block))?;
        holders.insert(block, node.uid.clone());
        self.next.set(block + 1);
        Some(block)
    }

    fn report(&self, node: &Node, reason: &str) {
        self.events.record(node, Severity::Normal, reason, format!("Node {} status is now: {reason}", node.key.name));
    }

    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(node) = self.nodes.get(key).filter(|it| it.spec().pod_cidr().is_none() && !it.is_deleting()) else {
            return Ok(());
        };
        let Some(block) = self.reserve(&node) else {
            self.waiting.borrow_mut().insert(key.clone());
            self.report(&node, "CIDRNotAvailable");
            return Ok(());
        };
        let cidr = self.network.block(block);
        let mut outcome = Ok(());
        let spec = json! { "podCIDR": &cidr, "podCIDRs": [&cidr] };
        // The block is reserved under this UID, so the patch must not reach a later node of the same name.
        let patch = json! { "metadata": json! { "uid": &node.uid }, "spec": spec };
        for _ in 0..TRIES_AT_ONCE {
            match self.cx.client().patch(&node, Subresource::None, Patch::Merge(patch.clone())).await {
                Err(status) if !status.is(Reason::NotFound) => outcome = Err(status),
                _ => return Ok(()),
            }
        }
        self.report(&node, "CIDRAssignmentFailed");
        if self.tries_again() { outcome } else { Ok(()) }
    }
}
