use super::Call;
use crate::kinds::{Generation, warnings};
use crate::{Body, Json, Object, Reason, Reply, Result, Status, Subresource, names};

/// How many generated names are tried before a clash is the client's to handle.
const NAME_ATTEMPTS: usize = 8;

impl Call<'_> {
    pub(super) fn create(&mut self, body: Body) -> Result<Reply> {
        let mut object = self.decode(body, None)?;
        if object.resource_version != 0 {
            return Err(Status::new(Reason::Unknown, "resourceVersion should not be set on objects to be created"));
        }
        self.track(&mut object, None);
        self.insert(object)
    }

    pub(super) fn insert(&mut self, mut object: Object) -> Result<Reply> {
        let resource = self.resource;
        let rules = self.rules;
        self.require_live_definition(&object.key.name)?;
        self.admit(&mut object)?;
        if object.key.name.is_empty() && !object.generate_name.is_empty() {
            for _ in 0..NAME_ATTEMPTS {
                object.key.name = names::generate(&object.generate_name, &mut self.server.rng);
                if self.server.peek(object.kind, &object.key).is_none() {
                    break;
                }
            }
        }
        object.uid = names::uid(&mut self.server.rng);
        object.resource_version = 0;
        object.creation_timestamp = Some(self.now.whole_seconds());
        object.deletion_timestamp = None;
        object.deletion_grace_period_seconds = None;
        if rules.generation != Generation::Nothing {
            object.generation = 1;
        }
        if self.served.has(Subresource::Status) && !rules.status_on_create {
            let empty = resource.shape.field_shape("status").stored_form(Json::null(), Json::null());
            object.body.set("status", empty.ok());
        }
        (rules.prepare)(&mut object, None);
        self.allocate(&mut object, None)?;
        self.validate(&object, None, |root| (rules.validate)(root, &object, None))?;
        self.warn(|| [warnings(&object), crate::crd::warnings(&object)].concat());
        self.approve(&object, None)?;
        self.charge_quotas(&object, None)?;
        match self.server.peek(object.kind, &object.key) {
            Some(other) => Err(Status::already_exists(self.served, &object.key.name, other.is_deleting())),
            None => Ok(Reply::Created(self.commit(object))),
        }
    }
}
