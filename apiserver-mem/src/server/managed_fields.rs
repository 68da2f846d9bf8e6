//! Keeps `managedFields` on the objects that have some, and serves server-side apply.

use super::Handler;
use super::write::PendingWrite;
use crate::kinds::StatusWrites;
use crate::managed::{Layout, Manager, Owners, Takeover, Write};
use crate::patch::{LAST_APPLIED, last_applied_record};
use crate::{Body, Json, Object, Patch, Reason, Result, Status, Str, Subresource, crd, json};

/// The manager of a request that comes from inside the process.
const BUILT_IN_MANAGER: Str = Str::new_static("kube-controller-manager");
/// The manager of what an object held when it was first applied to.
const EARLIER_MANAGER: Str = Str::new_static("before-first-apply");

impl Handler<'_> {
    /// Describes this request to the code that tracks ownership.
    fn with_write<T>(&self, applies: bool, then: impl FnOnce(Write) -> T) -> T {
        let name = self.options.caller.as_ref().map_or(BUILT_IN_MANAGER, |caller| caller.manager.clone());
        let api_version = self.served.api_version.clone();
        let subresource = Str::new_static(self.subresource.name());
        let reaches = |field: &str| match self.subresource {
            Subresource::Status | Subresource::Approval => matches!(field, "metadata" | "status"),
            _ if field == "spec" => self.rules.has_owned_spec,
            _ => field != "status" || self.may_write_status(StatusWrites::Always),
        };
        then(Write {
            manager: Manager { name, applies, api_version, subresource },
            layout: Layout::of(self.served),
            reaches: &reaches,
            kept_metadata: if self.subresource == Subresource::Status { self.rules.status_keeps } else { &[] },
            time: (self.subresource != Subresource::Scale).then_some(self.now),
        })
    }

    /// The object that a create is compared with.
    fn blank(&self) -> Json {
        self.served.shape.blank().with("apiVersion", &self.served.api_version).with("kind", self.served.kind.name)
    }

    /// Notes who wrote what in a create, an update or a patch. Only a client's create starts the record.
    pub(super) fn record_managers(&self, new: &mut Object, stored: Option<&Object>) {
        let recorded = stored.map_or(Json::null(), |stored| &stored.managed_fields);
        if recorded.is_null() && new.managed_fields.is_null() && (stored.is_some() || self.options.caller.is_none()) {
            return;
        }
        let given = std::mem::take(&mut new.managed_fields);
        // A client may rewrite the record, or clear it with an empty list or one empty entry. One that cannot be read
        // is ignored.
        let mut owners = match given.items() {
            _ if self.subresource != Subresource::None || given == *recorded => Owners::stored(recorded),
            [only] if only.is_zero() => Owners::default(),
            [] if given.is_set() => Owners::default(),
            _ => Owners::parse(&given).filter(|it| !it.is_empty()).unwrap_or_else(|| Owners::stored(recorded)),
        };
        // A Scale has only the entries that own the replicas, and a record that is empty is never started by an update.
        let is_scale = self.subresource == Subresource::Scale;
        let owned =
            || self.scale_paths().wanted.split('.').map(|step| format!("f:{step}")).collect::<Vec<_>>().join(".");
        let is_tracked = !is_scale || recorded.items().iter().any(|entry| entry["fieldsV1"].at(&owned()).is_set());
        if stored.is_none() || !owners.is_empty() && is_tracked {
            let old = stored.map_or_else(|| self.blank(), |stored| self.served.to_json(stored));
            let mut completed = new.clone();
            (self.rules.complete)(&mut completed);
            let mut new = self.served.to_json(&completed);
            // A Scale leaves a zero out, so to scale to nothing is to give the field up.
            let (parent, replicas) = self.scale_paths().wanted.rsplit_once('.').unwrap_or_default();
            if is_scale && new.at(parent)[replicas].is_zero() {
                new.at_mut(parent).map_mut().remove(replicas);
            }
            self.with_write(false, |write| owners.update(&write, &old, &new));
        }
        new.managed_fields = owners.to_json();
    }

    /// Server-side apply, which creates the object if it is not there.
    pub(super) fn decode_apply(&self, config: &Json, force: bool) -> Result<PendingWrite> {
        self.check_configuration(config)?;
        let stored = match self.stored() {
            Err(_) if self.subresource == Subresource::None => None,
            stored => Some(stored?),
        };
        let (merged, owners) = self.merge(stored.as_deref(), &self.whole_configuration(config), force)?;
        self.refuse_nulls(&merged, config)?;
        let Some(stored) = stored else { return self.create_applied(merged, &owners) };
        let given = match self.subresource {
            Subresource::Scale => self.patched(&stored, &Patch::Merge(config.clone()))?,
            _ => self.decode(Body::Json(merged), Some(&stored))?,
        };
        let mut new = self.combine(&stored, given)?;
        new.managed_fields = owners.to_json();
        Ok(PendingWrite::Update { new, stored })
    }

    fn refuse_nulls(&self, merged: &Json, config: &Json) -> Result<()> {
        let Some(custom) = self.served.custom.as_ref().filter(|_| self.subresource != Subresource::Scale) else {
            return Ok(());
        };
        let mut reached = config.clone();
        self.with_write(true, |write| reached.map_mut().retain(|field, _| (write.reaches)(field)));
        let causes = crd::applied_nulls(custom, merged, &reached);
        if causes.is_empty() { Ok(()) } else { Err(Status::invalid(self.served.kind, &self.key.name, causes)) }
    }

    /// Unlike other bodies, an applied one must state its type.
    fn check_configuration(&self, config: &Json) -> Result<()> {
        let (kind, api_version, _) = self.body_type();
        let given_version = config["apiVersion"].str();
        let given_kind = config["kind"].str();
        if (given_version, given_kind) != (api_version, kind.name) {
            let message =
                format!("invalid object type: {given_version}, Kind={given_kind}; expected {api_version} {kind}");
            return Err(Status::bad_request(message));
        }
        if config.at("metadata.managedFields").is_set() {
            return Err(Status::bad_request("metadata.managedFields must be nil"));
        }
        self.refuse_or_warn(Vec::new()).map_err(|why| Status::bad_request(format!("error strict decoding YAML: {why}")))
    }

    /// The configuration as one of the object itself, which that of a Scale is not.
    fn whole_configuration(&self, config: &Json) -> Json {
        if self.subresource != Subresource::Scale {
            return config.clone();
        }
        let mut whole = json! {};
        if config.at("spec.replicas").is_set() {
            *whole.at_mut(self.scale_paths().wanted) = config.at("spec.replicas").clone();
        }
        whole
    }

    fn merge(&self, stored: Option<&Object>, config: &Json, force: bool) -> Result<(Json, Owners)> {
        let mut live = stored.map_or_else(|| self.blank(), |stored| self.served.to_json(stored));
        let mut owners = Owners::stored(&live["metadata"].map_mut().remove("managedFields").unwrap_or_default());
        if stored.is_some() && owners.is_empty() {
            self.with_write(false, |write| {
                let manager = Manager { name: EARLIER_MANAGER, ..write.manager };
                owners.update(&Write { manager, ..write }, &self.blank(), &live);
            });
        }
        self.with_write(true, |write| {
            write.check(config).map_err(|problem| self.untyped(config, &problem))?;
            // kubectl may take over what it last applied from the client's side, and keeps that record true.
            let record = live["metadata"]["annotations"][LAST_APPLIED].as_str();
            let last_applied = record.filter(|_| write.manager.name == "kubectl").and_then(|it| it.parse().ok());
            let takeover = match &last_applied {
                _ if force => Takeover::Forced,
                Some(earlier) => Takeover::Only(write.untouched(earlier, &live)),
                None => Takeover::Only(Default::default()),
            };
            let mut merged = owners.apply(&write, &live, config, &takeover)?;
            if last_applied.is_some() {
                merged["metadata"]["annotations"].set(LAST_APPLIED, last_applied_record(config));
            }
            Ok((merged, owners))
        })
    }

    fn untyped(&self, config: &Json, problem: &str) -> Status {
        let namespace = config.at("metadata.namespace").str();
        let name = config.at("metadata.name").str();
        let kind = self.served.kind;
        let version = self.served.version();
        let object = format!("{namespace}/{name}; {}/{version}, Kind={kind}", kind.group);
        Status::new(Reason::Unknown, format!("failed to create typed patch object ({object}): {problem}"))
    }

    fn create_applied(&self, merged: Json, owners: &Owners) -> Result<PendingWrite> {
        let mut object = self.decode(Body::Json(merged), None)?;
        if !object.uid.is_empty() {
            return Err(self.conflict(&format!(
                "uid mismatch: the provided object specified UID {}, and no existing object was found",
                object.uid
            )));
        }
        object.resource_version = 0;
        object.managed_fields = owners.to_json();
        Ok(PendingWrite::Create(object))
    }
}
