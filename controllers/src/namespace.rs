//! The namespace controller: empties a deleted namespace, then lets it go.
//!
//! A sync deletes the pods and, once they are gone, everything else. It reports what remains in the namespace's
//! conditions, and removes the finalizer `kubernetes` when nothing does. It reads from the server and not from caches,
//! since an object that a cache lacked would outlive its namespace.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use towtank_model::api::{Namespace, set_condition};
use towtank_model::{
    DeleteOptions, Json, Key, Kind, Object, Propagation, Query, Reason, Request, Result, Subresource, json,
};

use crate::Bug;
use crate::runtime::{Context, Delta, Purpose, Queue, Retries, Setup, Tolerate, all};

const WORKERS: usize = 10;
/// Time for every API server to start refusing creates, or one could slip in behind the last look (kubernetes#36891).
const DELAY: Duration = Duration::from_secs(5);
/// The contents are not watched, so a namespace that is not empty yet is looked at again after this long.
const POLL: Duration = Duration::from_secs(8);

struct Namespaces {
    cx: Context,
    queue: Queue,
}

pub(crate) fn start(setup: &Setup) {
    setup.cache::<Namespace>();
    let queue = Queue::retrying(setup, Retries::USUAL.up_to(Duration::from_mins(1)));
    let this = Rc::new(Namespaces { cx: setup.context(), queue });
    setup.on(&this, |this, delta: Delta<Namespace>| match delta.object() {
        namespace if !namespace.is_deleting() || matches!(delta, Delta::Deleted(_)) => {}
        // Each API server refuses creates by its own cache of namespaces, and the delay lets those catch up.
        namespace if this.cx.has(Bug::NamespaceNoDeletionDelay) => this.queue.add(&namespace.key),
        namespace => this.queue.add_at(&namespace.key, this.cx.now() + DELAY, Purpose::Work),
    });
    setup.run(&this, &this.queue, WORKERS, Namespaces::sync);
}

impl Namespaces {
    async fn sync(&self, key: &Key) -> Result<()> {
        let client = self.cx.client();
        let found = client.get::<Namespace>(key).await.tolerate(Reason::NotFound)?;
        let Some(mut namespace) = found.filter(|namespace| namespace.is_deleting()) else { return Ok(()) };
        // Pods go first, so that none outlives the policies that confine it.
        let mut remaining = self.delete_all(Kind::POD, &key.name).await?;
        if remaining.is_empty() {
            let registry = self.cx.host.registry();
            // A kind that has never had an object has none to delete.
            let kinds = self.cx.host.kinds_in_use();
            for kind in kinds.into_iter().filter(|kind| registry.get(*kind).is_some_and(|it| it.namespaced)) {
                remaining.extend(self.delete_all(kind, &key.name).await?);
            }
        }
        if let Some(changed) = namespace.with_new_status(self.status(&namespace, &remaining)) {
            namespace = client.update_status(changed).await?.into();
        }
        if !remaining.is_empty() {
            self.queue.add_at(key, self.cx.now() + POLL, Purpose::Poll);
            return Ok(());
        }
        // This finalizer is in the spec and not in the metadata, and only the `finalize` subresource can remove it.
        let mut emptied = Object::clone(&namespace);
        emptied.body["spec"]["finalizers"].items_mut().retain(|finalizer| finalizer.str() != "kubernetes");
        client.call(Request::update(emptied).on(Subresource::Finalize)).await.map(drop)
    }

    /// Returns the objects that are still there afterwards.
    async fn delete_all(&self, kind: Kind, namespace: &str) -> Result<Vec<Arc<Object>>> {
        let client = self.cx.client();
        let found = client.list(kind, namespace, Query::default()).await?.items;
        if found.iter().all(|object| object.is_deleting()) {
            return Ok(found);
        }
        let options = DeleteOptions { propagation: Some(Propagation::Background), ..DeleteOptions::default() };
        all(&found, async |object| client.delete_with(object, options.clone()).await.tolerate(Reason::NotFound))
            .await?;
        // A finalizer or a grace period may keep a deleted object, so only another list tells what is gone.
        Ok(client.list(kind, namespace, Query::default()).await?.items)
    }

    /// Kubernetes reports five conditions. The first three are for failures that have no report here, so they are
    /// always false.
    fn status(&self, namespace: &Namespace, remaining: &[Arc<Object>]) -> Json {
        let registry = self.cx.host.registry();
        let resources = remaining.iter().filter_map(|object| registry.get(object.kind));
        let content = tally(resources.map(|it| format!("{}.{} has", it.plural, it.kind.group)));
        let finalizers = tally(remaining.iter().flat_map(|object| &object.finalizers).map(|name| format!("{name} in")));
        let content = content.map(|list| ("SomeResourcesRemain", format!("Some resources are remaining: {list}")));
        let finalizers = finalizers.map(|list| {
            ("SomeFinalizersRemain", format!("Some content in the namespace has finalizers remaining: {list}"))
        });
        let mut status = namespace.body["status"].clone();
        for (kind, problem, reason, message) in [
            ("NamespaceDeletionDiscoveryFailure", None, "ResourcesDiscovered", "All resources successfully discovered"),
            (
                "NamespaceDeletionGroupVersionParsingFailure",
                None,
                "ParsedGroupVersions",
                "All legacy kube types successfully parsed",
            ),
            (
                "NamespaceDeletionContentFailure",
                None,
                "ContentDeleted",
                "All content successfully deleted, may be waiting on finalization",
            ),
            ("NamespaceContentRemaining", content, "ContentRemoved", "All content successfully removed"),
            (
                "NamespaceFinalizersRemaining",
                finalizers,
                "ContentHasNoFinalizers",
                "All content-preserving finalizers finished",
            ),
        ] {
            let holds = if problem.is_some() { "True" } else { "False" };
            let (reason, message) = problem.unwrap_or((reason, message.into()));
            set_condition(
                &mut status,
                json! { "message": message, "reason": reason, "status": holds, "type": kind },
                self.cx.now(),
            );
        }
        status
    }
}

/// Such as `pods. has 2 resource instances, secrets. has 1 resource instances`.
fn tally(subjects: impl Iterator<Item = String>) -> Option<String> {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    subjects.for_each(|subject| *counts.entry(subject).or_default() += 1);
    let each: Vec<_> = counts.iter().map(|(subject, count)| format!("{subject} {count} resource instances")).collect();
    (!each.is_empty()).then(|| each.join(", "))
}
