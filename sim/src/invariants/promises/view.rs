//! The cluster as one process could have seen it: each kind as of the version that its cache had reached.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use towtank_apiserver::api::{Pod, Typed};
use towtank_apiserver::{Key, Kind, Object, QuickTable, Server, Span, Str, Time};

use super::circumstances::Circumstances;
use super::history::History;
use super::pods::node_of;
use crate::plan::ClusterSpec;

/// How many bytes at the start of an object, or of its status, have what most rules ask for.
const MOSTLY_READ: usize = 192;

pub(super) struct View<'a> {
    /// What is stored, whatever was seen.
    pub(super) server: &'a Server,
    pub(super) circumstances: &'a Circumstances,
    pub(super) cluster: &'a ClusterSpec,
    pub(super) now: Time,
    pub(super) history: &'a History,
    /// How far the cache of a kind had come. One that was never listed has come to 0.
    pub(super) version_of: &'a dyn Fn(Kind) -> u64,
    pub(super) meter: &'a Meter,
}

/// What a rule has looked at. To look at everything for each write would take quadratic time, so a rule earns credit
/// with each write and spends it on each object. Without credit it sees nothing, and its verdict is thrown away.
#[derive(Default)]
pub(super) struct Meter {
    pub(super) credit: Cell<i64>,
    pub(super) has_given_up: Cell<bool>,
    pub(super) kinds: RefCell<Vec<Kind>>,
}

impl Meter {
    /// Whether the rule may go on to do this much.
    pub(super) fn allows(&self, work: usize) -> bool {
        if self.credit.get() <= 0 {
            self.has_given_up.set(true);
            return false;
        }
        self.spend(work);
        true
    }

    /// As [`Meter::allows`], for work that is too much to be done on debt.
    pub(super) fn could_pay(&self, work: usize) -> Option<()> {
        self.or_give_up((self.credit.get() >= work as i64).then_some(()))
    }

    fn spend(&self, work: usize) {
        self.credit.update(|credit| credit - work as i64);
    }

    pub(super) fn or_give_up<T>(&self, found: Option<T>) -> Option<T> {
        self.has_given_up.update(|has| has || found.is_none());
        found
    }
}

impl<'a> View<'a> {
    pub(super) fn version(&self, kind: Kind) -> u64 {
        let mut kinds = self.meter.kinds.borrow_mut();
        if !kinds.contains(&kind) {
            kinds.push(kind);
        }
        (self.version_of)(kind)
    }

    pub(super) fn is_at_rest(&self) -> bool {
        (self.version_of)(Kind::POD) == u64::MAX
    }

    /// The versions that the cache held and that have been replaced since.
    fn replaced(&self, kind: Kind, version: u64) -> impl Iterator<Item = &'a Arc<Object>> {
        let changes = (version > 0).then(|| self.meter.or_give_up(self.history.after_version(kind, version)));
        changes.flatten().into_iter().flatten().filter_map(move |change| change.previous_as_of(version))
    }

    /// What the cache held of these stored objects, and of all that have changed since.
    fn held(&self, kind: Kind, stored: impl Iterator<Item = &'a Arc<Object>>) -> impl Iterator<Item = &'a Arc<Object>> {
        let version = self.version(kind);
        let unchanged = stored.inspect(|_| self.meter.spend(1)).filter(move |it| it.resource_version <= version);
        unchanged.chain(self.replaced(kind, version).inspect(|_| self.meter.spend(1)))
    }

    /// `stored` must have every stored object that is wanted.
    fn among<K: From<Arc<Object>>>(
        &self,
        kind: Kind,
        stored: impl Iterator<Item = &'a Arc<Object>>,
        is_wanted: impl Fn(&Object) -> bool,
    ) -> Vec<K> {
        let mut found = Vec::new();
        if self.meter.allows(1) {
            self.held(kind, stored).filter(|it| is_wanted(it)).for_each(|it| found.push(it.clone().into()));
        }
        found
    }

    /// The pods that are seen on a node, or that are stored as on it.
    pub(super) fn pods_on(&self, node: &str, test: impl Fn(&Object) -> bool) -> Vec<Pod> {
        let mut keys = QuickTable::default();
        self.history.pods.by_node.members(&node.into()).for_each(|key| _ = keys.insert(&key, ()));
        let is_there = |it: &Object| keys.get(&&it.key).is_some() || node_of(it) == node;
        let stored = keys.entries().iter().filter_map(|(key, ())| self.server.peek(Kind::POD, key));
        self.among(Kind::POD, stored, |it| is_there(it) && test(it))
    }

    /// Whether a pod passes the test that has changed since the cache saw it. In a busy cluster, that is soon told.
    pub(super) fn has_outdated_pod(&self, test: impl Fn(&Object) -> bool) -> bool {
        self.meter.allows(1) && self.held(Kind::POD, std::iter::empty()).any(|it| test(it))
    }

    pub(super) fn get_any(&self, kind: Kind, key: &Key) -> Option<&'a Arc<Object>> {
        let version = self.version(kind);
        let unchanged = self.server.peek(kind, key).filter(|it| it.resource_version <= version);
        unchanged.or_else(|| self.replaced(kind, version).find(|old| old.key == *key))
    }

    pub(super) fn get<K: Typed>(&self, key: &Key) -> Option<K> {
        self.get_any(K::KIND, key).cloned().map(K::from)
    }

    /// An object that is in no namespace.
    pub(super) fn named<K: Typed>(&self, name: &str) -> Option<K> {
        self.get(&Key::cluster(name))
    }

    /// In a namespace, or with none in all.
    pub(super) fn select_any(&self, kind: Kind, namespace: &str, test: impl Fn(&Object) -> bool) -> Vec<Arc<Object>> {
        let is_wanted = |it: &Object| (namespace.is_empty() || it.key.namespace == namespace) && test(it);
        self.among(kind, self.server.peek_all(kind, namespace), is_wanted)
    }

    pub(super) fn select<K: Typed>(&self, namespace: &str, test: impl Fn(&Object) -> bool) -> Vec<K> {
        self.select_any(K::KIND, namespace, test).into_iter().map(K::from).collect()
    }

    pub(super) fn all<K: Typed>(&self) -> Vec<K> {
        self.select("", |_| true)
    }

    fn in_group<K: Typed>(&self, namespace: &Str, group: &Str, test: impl Fn(&Object) -> bool) -> Vec<K> {
        let names = self.history.names_in(K::KIND, group);
        let stored = names.filter_map(|name| self.server.peek_in(K::KIND, namespace, name));
        // Without credit, nothing may be looked at.
        let stored = Vec::from_iter(stored.take(if self.meter.credit.get() > 0 { usize::MAX } else { 0 }));
        stored.iter().for_each(|it| Span::of(&***it).with_counts().first(MOSTLY_READ).prefetch());
        stored.iter().for_each(|it| it.body.span().prefetch());
        stored.iter().for_each(|it| it.body["status"].span().first(MOSTLY_READ).prefetch());
        self.among(K::KIND, stored.into_iter(), |it| it.key.namespace == *namespace && test(it))
    }

    pub(super) fn controlled_by<K: Typed>(&self, owner: &Object) -> Vec<K> {
        self.in_group(&owner.key.namespace, &owner.uid, |it| it.is_controlled_by(owner))
    }

    /// Those of a namespace that have no controller.
    pub(super) fn orphans<K: Typed>(&self, namespace: &Str) -> Vec<K> {
        self.in_group(namespace, namespace, |it| it.controller().is_none())
    }

    /// The very object that controls this one, if it is of this kind.
    pub(super) fn controller_of<K: Typed>(&self, dependent: &Object) -> Option<K> {
        let owner = dependent.controller().filter(|owner| owner.kind == K::KIND.name)?;
        self.get(&dependent.key.sibling(owner.name.clone())).filter(|it: &K| it.uid == owner.uid)
    }
}
