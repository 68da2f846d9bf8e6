//! The stages of a create.

use super::Handler;
use super::write::PendingWrite;
use crate::kinds::{Generation, StatusWrites, devices, warnings};
use crate::{Body, Kind, Object, Reason, Reply, Result, Status, names};

/// How many generated names are tried before a clash is the client's to handle.
const NAME_ATTEMPTS: usize = 8;

impl Handler<'_> {
    pub(super) fn decode_create(&self, body: Body) -> Result<PendingWrite> {
        let mut object = self.decode(body, None)?;
        self.record_managers(&mut object, None);
        Ok(PendingWrite::Create(object))
    }

    /// Fills in what only the server decides, whatever the client sent there, and judges the result.
    pub(super) fn validate_create(&mut self, object: &mut Object) -> Result<()> {
        let resource = self.resource;
        let rules = self.rules;
        if object.key.name.is_empty() && !object.generate_name.is_empty() {
            for _ in 0..NAME_ATTEMPTS {
                object.key.name = names::generate(&object.generate_name, &mut self.server.rng);
                if self.server.peek(object.kind, &object.key).is_none() {
                    break;
                }
            }
        }
        object.uid =
            names::uid(if object.kind == Kind::EVENT { &mut self.server.event_rng } else { &mut self.server.rng });
        object.creation_timestamp = Some(self.now.whole_seconds());
        object.deletion_timestamp = None;
        object.deletion_grace_period_seconds = None;
        if matches!(rules.generation, Generation::Once | Generation::Content) {
            object.generation = 1;
        }
        // Where there is a status subresource, that is the only way to write a status.
        if let Some(strategy) = self.strategy() {
            Self::prepare_by(strategy, object, None)?;
        } else if !self.may_write_status(StatusWrites::OnCreate) {
            object.body.set("status", resource.empty_status());
        }
        (rules.prepare)(object, None);
        self.allocate(object, None)?;
        self.validate(object, None, |root| {
            (rules.validate)(root, object, None);
            if object.kind.group == "resource.k8s.io" {
                let namespace = self.server.peek_cluster(Kind::NAMESPACE, &object.key.namespace);
                namespace.inspect(|namespace| devices::refuse_admin_access(root, namespace));
            }
        })?;
        self.warn(|| [warnings(object), self.server.inert(object)].concat());
        self.admit_valid(object, None)
    }

    /// Kubernetes finds these faults only in storing, so by then the quotas have been charged.
    pub(super) fn commit_create(&mut self, object: Box<Object>) -> Result<Reply> {
        self.charge_quotas(&object, None)?;
        match self.server.peek(object.kind, &object.key) {
            _ if object.resource_version != 0 && !self.options.dry_run => {
                Err(Status::new(Reason::Unknown, "resourceVersion should not be set on objects to be created"))
            }
            Some(other) => Err(Status::already_exists(self.served, &object.key.name, other.is_deleting())),
            None => Ok(Reply::Created(self.commit(object))),
        }
    }
}
