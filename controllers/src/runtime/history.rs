//! An owner's past pod templates, kept as ControllerRevisions.

use std::cell::RefCell;

use towtank_model::api::{ControllerRevision, PodTemplate};
use towtank_model::{Json, Kind, Meta, Object, Reason, Result, Str, format_str, json, names};

use super::{Client, Tolerate};

/// One owner's revisions, oldest first.
pub(crate) struct History<'a> {
    client: &'a Client,
    owner: &'a Object,
    revisions: Vec<ControllerRevision>,
}

/// How a kind records its revisions.
pub(crate) struct Recording {
    /// The label in which a revision carries its hash.
    pub(crate) hash_label: &'static str,
    /// Whether a revision that already has the wanted name is read, to see if it holds the same data.
    pub(crate) compares_on_exists: bool,
}

/// A revision holds the patch that restores its template.
fn data_of(template: PodTemplate) -> Json {
    json! { "spec": json! { "template": template.0.clone().with("$patch", "replace") } }
}

/// The template that a revision restores.
pub(crate) fn template_of(revision: &ControllerRevision) -> PodTemplate<'_> {
    PodTemplate(&revision.data()["spec"]["template"])
}

/// FNV-1 over the data and the collision count, spelled so that no word can appear.
pub(crate) fn hash(data: &Json, collisions: i64) -> Str {
    thread_local! {
        /// The runs of a search share their templates.
        static LAST: RefCell<(Json, i64, Str)> = RefCell::default();
    }
    LAST.with_borrow_mut(|(last, last_collisions, hash)| {
        if !data.is_same(last) || collisions != *last_collisions {
            *hash = work_out_hash(data, collisions);
            *last = data.clone();
            *last_collisions = collisions;
        }
        hash.clone()
    })
}

fn work_out_hash(data: &Json, collisions: i64) -> Str {
    let text = format!("{data}{collisions}");
    let sum = text.bytes().fold(0x811c_9dc5_u32, |sum, byte| sum.wrapping_mul(0x0100_0193) ^ u32::from(byte));
    sum.to_string()
        .bytes()
        .map(|digit| char::from(names::ALPHABET[usize::from(digit) % names::ALPHABET.len()]))
        .collect()
}

impl<'a> History<'a> {
    pub(crate) fn new(client: &'a Client, owner: &'a Object, mut revisions: Vec<ControllerRevision>) -> History<'a> {
        // Without the tie-breaks, two revisions of one number take turns and pods roll for ever (kubernetes#61998).
        revisions.sort_by_key(|revision| (revision.revision(), revision.creation_timestamp, revision.key.name.clone()));
        History { client, owner, revisions }
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &ControllerRevision> {
        self.revisions.iter()
    }

    pub(crate) fn named(&self, name: &str) -> Option<&ControllerRevision> {
        self.revisions.iter().find(|revision| revision.key.name == name)
    }

    /// The revision of this template, made the newest: found as it is, renumbered as in a rollback, or created.
    pub(crate) async fn record(
        &self,
        template: PodTemplate<'_>,
        how: &Recording,
        collisions: &mut i64,
    ) -> Result<ControllerRevision> {
        let data = data_of(template);
        let next = self.revisions.last().map_or(1, |newest| newest.revision().saturating_add(1));
        match self.revisions.iter().rposition(|revision| *revision.data() == data) {
            Some(index) if index + 1 == self.revisions.len() => Ok(self.revisions[index].clone()),
            Some(index) => {
                let mut renumbered = Object::clone(&self.revisions[index]);
                renumbered.body.set("revision", next);
                self.client.update(renumbered).await.map(Into::into)
            }
            None => self.create(template, json! { "data": data, "revision": next }, how, collisions).await,
        }
    }

    async fn create(
        &self,
        template: PodTemplate<'_>,
        body: Json,
        how: &Recording,
        collisions: &mut i64,
    ) -> Result<ControllerRevision> {
        // This leaves room for the hash within the 253 characters of a name.
        let prefix = &self.owner.key.name[..self.owner.key.name.floor_char_boundary(223)];
        loop {
            let hash = hash(&body["data"], *collisions);
            let key = self.owner.key.sibling(format_str!("{prefix}-{hash}"));
            let mut meta = Meta {
                labels: template.labels().clone(),
                annotations: self.owner.annotations.clone(),
                owner_references: [self.owner.controller_reference()].into(),
                ..Meta::named(key.clone())
            };
            meta.labels.insert(how.hash_label, hash);
            let created = self.client.create(Object::new(Kind::CONTROLLER_REVISION, meta, body.clone())).await;
            if let Some(created) = created.tolerate(Reason::AlreadyExists)? {
                return Ok(created.into());
            }
            // It may be this very revision, which the cache does not show yet (kubernetes#55159).
            if how.compares_on_exists {
                let existing: ControllerRevision = self.client.get(&key).await?;
                if *existing.data() == body["data"] {
                    return Ok(existing);
                }
            }
            // The count feeds the hash, so the next try has another name. The caller keeps it in the owner's status.
            *collisions += 1;
        }
    }

    /// Deletes the oldest of the revisions that are not in use, until `limit` of those are left.
    pub(crate) async fn truncate(&self, limit: i64, is_in_use: impl Fn(&ControllerRevision) -> bool) -> Result<()> {
        let unused: Vec<_> = self.revisions.iter().filter(|revision| !is_in_use(revision)).collect();
        for revision in &unused[..unused.len().saturating_sub(limit as usize)] {
            self.client.delete(revision).await?;
        }
        Ok(())
    }
}
