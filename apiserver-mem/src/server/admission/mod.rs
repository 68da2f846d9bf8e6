//! The admission plugins that Kubernetes turns on by default: the rules that look at other objects.

mod certificates;
mod escalation;
mod lenient;
mod limits;
mod pod;
mod precedents;
mod quota;
mod security;
mod service;
mod system;
mod token;

pub(super) use precedents::Precedents;
pub(super) use service::Allocations;

use super::Handler;
use crate::api::{has_condition, storage_class};
use crate::kinds::network::ingress::CLASS_ANNOTATION;
use crate::kinds::scheduling::SYSTEM_PRIORITIES;
use crate::kinds::{certificate, claim};
use crate::{Key, Kind, Object, Plugin, Registry, Result, Status, Str, Subresource, json};

/// `kube-node-lease` is not among them: Kubernetes lets it go, and makes it again.
const PERMANENT_NAMESPACES: [&str; 3] = ["default", "kube-public", "kube-system"];
const NOT_READY: &str = "node.kubernetes.io/not-ready";

impl Handler<'_> {
    /// The mutating plugins, for a new object.
    pub(super) fn admit_create(&mut self, object: &mut Object) -> Result<()> {
        if self.resource.namespaced && !self.options.takes_namespace_as_active && self.is_on(Plugin::NamespaceLifecycle)
        {
            self.admit_to_namespace(object)?;
        }
        match object.kind {
            // An Ingress that names its class in the older way must not get a second one.
            Kind::INGRESS
                if !object.annotations.contains_key(CLASS_ANNOTATION) && self.is_on(Plugin::DefaultIngressClass) =>
            {
                let class = self.default_class(Kind::INGRESS_CLASS, "ingressclass.kubernetes.io/is-default-class");
                object.body["spec"].set_default("ingressClassName", class);
            }
            Kind::NODE if self.is_on(Plugin::TaintNodesByCondition) => self.taint_until_ready(object),
            Kind::PERSISTENT_VOLUME => self.protect(object, "kubernetes.io/pv-protection"),
            Kind::PERSISTENT_VOLUME_CLAIM => {
                let class = self.default_class(Kind::STORAGE_CLASS, "storageclass.kubernetes.io/is-default-class");
                let class =
                    class.filter(|_| storage_class(object).is_none() && self.is_on(Plugin::DefaultStorageClass));
                object.body["spec"].set_default("storageClassName", class);
                self.protect(object, "kubernetes.io/pvc-protection");
            }
            Kind::POD => self.admit_pod(object)?,
            kind if kind.is("storage.k8s.io/v1", "VolumeAttributesClass") => {
                self.protect(object, "kubernetes.io/vac-protection")
            }
            _ => {}
        }
        Ok(())
    }

    /// The mutating plugins, for a changed object.
    pub(super) fn admit_update(&self, new: &mut Object, stored: &Object) {
        match (new.kind, self.subresource) {
            (Kind::POD, Subresource::None) if new.body["spec"] != stored.body["spec"] => {
                self.admit_pod_update(&mut new.body["spec"], &stored.body["spec"]);
            }
            // A client that does not know this field must not clear it.
            (Kind::POD, Subresource::Status) if new.body["status"]["observedGeneration"].is_null() => {
                new.body["status"].set("observedGeneration", &stored.body["status"]["observedGeneration"]);
            }
            // The time follows the phase, unless the client has set a time of its own.
            (Kind::PERSISTENT_VOLUME, Subresource::Status) => {
                let status = &mut new.body["status"];
                let was = &stored.body["status"];
                let since = &was["lastPhaseTransitionTime"];
                status.set_default("lastPhaseTransitionTime", since);
                if status["phase"] != was["phase"] && status["lastPhaseTransitionTime"] == *since {
                    status.set("lastPhaseTransitionTime", self.now);
                }
            }
            _ => {}
        }
    }

    /// Fills in what only the server can give, once the object has its name.
    pub(super) fn allocate(&mut self, object: &mut Object, stored: Option<&Object>) -> Result<()> {
        match object.kind {
            Kind::PERSISTENT_VOLUME if stored.is_none() => {
                object.body["status"].set("lastPhaseTransitionTime", self.now)
            }
            Kind::POD if stored.is_none() => pod::report_gates(object, self.now),
            Kind::SERVICE => self.allocate_service(object, stored)?,
            Kind::SIGNING_REQUEST if stored.is_none() => certificate::sign_as(object, &self.user),
            _ => {}
        }
        Ok(())
    }

    /// The validating plugins, for an object that is valid in itself. Quotas come later, after the webhooks.
    pub(super) fn admit_valid(&mut self, object: &Object, stored: Option<&Object>) -> Result<()> {
        if self.options.access.is_some() {
            self.refuse_escalation(object, stored)?;
        }
        self.judge_leniently(object, stored)?;
        if self.is_on(Plugin::PodSecurity) {
            self.admit_security(object, stored)?;
        }
        let objection = match (object.kind, stored) {
            (Kind::SIGNING_REQUEST, _) => return self.admit_signing_request(object, stored),
            (Kind::PERSISTENT_VOLUME_CLAIM, Some(stored))
                if claim::size(object) > claim::size(stored) && self.is_on(Plugin::PersistentVolumeClaimResize) =>
            {
                let class =
                    self.server.peek(Kind::STORAGE_CLASS, &Key::cluster(storage_class(stored).unwrap_or_default()));
                let why = "only dynamically provisioned pvc can be resized and the storageclass that provisions the \
                           pvc must support resize";
                class.is_none_or(|class| !class.body["allowVolumeExpansion"].is_true()).then(|| why.into())
            }
            (Kind::POD, None) if object.body["spec"]["overhead"].is_set() && self.is_on(Plugin::RuntimeClass) => {
                let why = "pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead";
                object.body["spec"]["runtimeClassName"].is_null().then(|| why.into())
            }
            (Kind::PRIORITY_CLASS, _) if object.body["globalDefault"].is_true() && self.is_on(Plugin::Priority) => {
                let mut defaults =
                    self.server.peek_all(object.kind, "").filter(|it| it.body["globalDefault"].is_true());
                let other = defaults.find(|other| stored.is_none() || other.key != object.key);
                other.map(|it| {
                    format!("PriorityClass {} is already marked as default. Only one default can exist", it.key)
                })
            }
            _ => None,
        };
        // A pod's resources are fixed once it exists. A claim can grow, but one that is going must be let go.
        let is_bounded = match object.kind {
            Kind::PERSISTENT_VOLUME_CLAIM => self.subresource == Subresource::None && !object.is_deleting(),
            kind => kind == Kind::POD && stored.is_none(),
        };
        let objection = objection.or_else(|| is_bounded.then(|| self.breach_of_limits(object))?);
        objection.map_or(Ok(()), |why| Err(self.refuse(object, &why)))
    }

    /// Refuses to delete what the cluster cannot do without.
    pub(super) fn admit_delete(&self) -> Result<()> {
        let name = self.key.name.as_str();
        let why = match self.resource.kind {
            Kind::NAMESPACE if PERMANENT_NAMESPACES.contains(&name) && self.is_on(Plugin::NamespaceLifecycle) => {
                "this namespace may not be deleted"
            }
            Kind::PRIORITY_CLASS if SYSTEM_PRIORITIES.iter().any(|(system, _)| *system == name) => {
                "this is a system priority class and cannot be deleted"
            }
            _ => return Ok(()),
        };
        Err(Status::forbidden(self.resource, name, why))
    }

    /// Of the classes that `annotation` marks as the default, the newest.
    fn default_class(&self, kind: Kind, annotation: &str) -> Option<Str> {
        let marked = self.server.peek_all(kind, "").filter(|it| it.annotations.get_str(annotation) == Some("true"));
        marked.min_by_key(|it| (std::cmp::Reverse(it.creation_timestamp), &it.key)).map(|it| it.key.name.clone())
    }

    /// A plugin's refusal. An object that is yet to get its name goes by its prefix.
    pub(super) fn refuse(&self, object: &Object, why: &str) -> Status {
        let name = if object.key.name.is_empty() { &object.generate_name } else { &object.key.name };
        Status::forbidden(self.resource, name, why)
    }

    /// Nothing new may enter a namespace that is being emptied, or its deletion would never end.
    fn admit_to_namespace(&self, object: &Object) -> Result<()> {
        let name = &object.key.namespace;
        match self.server.peek_cluster(Kind::NAMESPACE, name) {
            None => Err(Status::not_found(Registry::built_in(Kind::NAMESPACE).unwrap_or(self.resource), name)),
            Some(namespace) if namespace.is_deleting() => Err(self
                .refuse(
                    object,
                    &format!("unable to create new content in namespace {name} because it is being terminated"),
                )
                .because(
                    "NamespaceTerminating",
                    "metadata.namespace",
                    format!("namespace {name} is being terminated"),
                )),
            Some(_) => Ok(()),
        }
    }

    /// Keeps storage from going while it is in use. A controller takes the finalizer off.
    fn protect(&self, object: &mut Object, finalizer: &'static str) {
        if !object.has_finalizer(finalizer) && self.is_on(Plugin::StorageObjectInUseProtection) {
            object.finalizers.push(Str::new_static(finalizer));
        }
    }

    /// Kubernetes taints every new node, and has a controller lift the taint at once from one that is ready.
    fn taint_until_ready(&self, node: &mut Object) {
        let is_lifted = has_condition(&node.body["status"], "Ready")
            && !(self.server.config.taints_ready_nodes && self.options.caller.is_some());
        let mut taints = node.body["spec"]["taints"].items().iter();
        if !is_lifted && !taints.any(|it| it["key"].str() == NOT_READY && it["effect"].str() == "NoSchedule") {
            node.body["spec"].push("taints", json! { "effect": "NoSchedule", "key": NOT_READY });
        }
    }
}
