//! The admission plugins that Kubernetes turns on by default: the rules that look at other objects.

mod service;

pub(super) use service::Allocations;

use super::Call;
use crate::api::{PodSpec, Toleration};
use crate::{Json, Key, Kind, Meta, Object, Part, Registry, Request, Result, Server, Status, Time, json, names};

const PERMANENT_NAMESPACES: [&str; 3] = ["default", "kube-public", "kube-system"];
const TOKEN_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const SYSTEM_PRIORITIES: [(&str, i64); 2] =
    [("system-cluster-critical", 2_000_000_000), ("system-node-critical", 2_000_001_000)];

thread_local! {
    // Every pod shares these. A copy per thread keeps parallel runs from fighting over their reference counts.
    static TOKEN_SOURCE: Json = token_source();
    static DEFAULT_TOLERATIONS: [Json; 2] = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"].map(|key| {
        json! { "effect": "NoExecute", "key": key, "operator": "Exists", "tolerationSeconds": 300 }
    });
}

impl Server {
    /// Adds what a real API server starts with beside its namespaces. A simulated cluster does without.
    pub fn add_system_objects(&mut self, now: Time) -> Result<()> {
        for (name, value) in SYSTEM_PRIORITIES {
            let class = Object::new(Kind::PRIORITY_CLASS, Meta::named(Key::cluster(name)), json! { "value": value });
            self.handle(Request::create(class), now)?;
        }
        Ok(())
    }
}

impl Call<'_> {
    pub(super) fn admit(&mut self, object: &mut Object) -> Result<()> {
        if self.resource.namespaced && !self.options.takes_namespace_as_active {
            self.admit_to_namespace(object)?;
        }
        if object.kind == Kind::POD {
            self.admit_service_account(object)?;
            self.admit_priority(object)?;
            add_default_tolerations(&mut object.body["spec"]);
        }
        Ok(())
    }

    pub(super) fn admit_update(&self, new: &mut Object, stored: &Object) {
        if new.kind == Kind::POD && self.part == Part::Whole && new.body["spec"] != stored.body["spec"] {
            for field in ["preemptionPolicy", "priority"] {
                new.body["spec"].set_default(field, &stored.body["spec"][field]);
            }
            add_default_tolerations(&mut new.body["spec"]);
        }
    }

    /// The last word on an object that is valid in itself.
    pub(super) fn approve(&self, object: &Object, _stored: Option<&Object>) -> Result<()> {
        if object.kind == Kind::PRIORITY_CLASS && object.body["globalDefault"].is_true() {
            let mut others = self.server.peek_all(object.kind, "").filter(|other| other.key != object.key);
            if let Some(other) = others.find(|other| other.body["globalDefault"].is_true()) {
                let why =
                    format!("PriorityClass {} is already marked as default. Only one default can exist", other.key);
                return Err(self.refuse(object, &why));
            }
        }
        Ok(())
    }

    pub(super) fn admit_delete(&self) -> Result<()> {
        if self.resource.kind == Kind::NAMESPACE && PERMANENT_NAMESPACES.contains(&self.key.name.as_str()) {
            return Err(Status::forbidden(self.resource, &self.key.name, "this namespace may not be deleted"));
        }
        Ok(())
    }

    fn refuse(&self, object: &Object, why: &str) -> Status {
        let name = if object.key.name.is_empty() { &object.generate_name } else { &object.key.name };
        Status::forbidden(self.resource, name, why)
    }

    fn admit_to_namespace(&self, object: &Object) -> Result<()> {
        let name = &object.key.namespace;
        match self.server.peek(Kind::NAMESPACE, &Key::cluster(name.clone())) {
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

    fn admit_service_account(&mut self, pod: &mut Object) -> Result<()> {
        if pod.annotations.contains_key("kubernetes.io/config.mirror") {
            return Ok(());
        }
        let name = pod.body["spec"]["serviceAccountName"].as_str().unwrap_or("default");
        let key = pod.key.sibling(name);
        let account = match self.server.peek(Kind::SERVICE_ACCOUNT, &key) {
            Some(account) => account.body.clone(),
            // Kubernetes waits a moment for its controller to make this one.
            None if name == "default" => Json::Null,
            None => {
                let why = format!(
                    "error looking up service account {}/{name}: serviceaccount {name:?} not found",
                    key.namespace
                );
                return Err(self.refuse(pod, &why));
            }
        };
        let spec = &mut pod.body["spec"];
        spec.set("serviceAccount", &key.name);
        spec.set("serviceAccountName", &key.name);
        spec.set_default("imagePullSecrets", &account["imagePullSecrets"]);
        let choices = [&spec["automountServiceAccountToken"], &account["automountServiceAccountToken"]];
        if choices.into_iter().find(|choice| choice.is_set()).is_none_or(Json::is_true) {
            mount_token(spec, names::generate("kube-api-access-", &mut self.server.rng).into());
        }
        Ok(())
    }

    fn admit_priority(&self, pod: &mut Object) -> Result<()> {
        let wanted = pod.body["spec"]["priorityClassName"].to_str();
        let class = if wanted.is_empty() {
            let defaults =
                self.server.peek_all(Kind::PRIORITY_CLASS, "").filter(|it| it.body["globalDefault"].is_true());
            defaults.min_by_key(|class| class.body["value"].int())
        } else {
            self.server.peek(Kind::PRIORITY_CLASS, &Key::cluster(wanted.clone()))
        };
        let system = SYSTEM_PRIORITIES.iter().find(|(name, _)| *name == wanted).map(|(_, value)| *value);
        let Some(priority) = class.map(|class| class.body["value"].int()).or(system).or(wanted.is_empty().then_some(0))
        else {
            return Err(self.refuse(pod, &format!("no PriorityClass with name {wanted} was found")));
        };
        if let Some(given) = pod.body["spec"]["priority"].as_int().filter(|given| *given != priority) {
            let why = format!(
                "the integer value of priority ({given}) must not be provided in pod spec; its class gives {priority}"
            );
            return Err(self.refuse(pod, &why));
        }
        let spec = &mut pod.body["spec"];
        spec.set("priority", priority);
        if let Some(class) = class {
            spec.set("priorityClassName", &class.key.name);
            spec.set_default("preemptionPolicy", &class.body["preemptionPolicy"]);
        }
        spec.set_default("preemptionPolicy", "PreemptLowerPriority");
        Ok(())
    }
}

fn token_source() -> Json {
    let own_namespace = json! { "apiVersion": "v1", "fieldPath": "metadata.namespace" };
    json! {
        "defaultMode": 0o644,
        "sources": [
            json! { "serviceAccountToken": json! { "expirationSeconds": 3607, "path": "token" } },
            json! { "configMap": json! { "items": [json! { "key": "ca.crt", "path": "ca.crt" }], "name": "kube-root-ca.crt" } },
            json! { "downwardAPI": json! { "items": [json! { "fieldRef": own_namespace, "path": "namespace" }] } },
        ],
    }
}

fn mount_token(spec: &mut Json, name: Json) {
    let lacks_token =
        |container: &Json| !container["volumeMounts"].items().iter().any(|it| it["mountPath"].str() == TOKEN_PATH);
    let mount = json! { "mountPath": crate::Str::new_static(TOKEN_PATH), "name": &name, "readOnly": true };
    let mut is_mounted = false;
    for list in ["initContainers", "containers"] {
        if spec[list].items().iter().any(lacks_token) {
            is_mounted = true;
            for container in spec[list].items_mut().iter_mut().filter(|container| lacks_token(container)) {
                container.push("volumeMounts", mount.clone());
            }
        }
    }
    if is_mounted {
        spec.push("volumes", json! { "name": name, "projected": TOKEN_SOURCE.with(Json::clone) });
    }
}

fn add_default_tolerations(spec: &mut Json) {
    DEFAULT_TOLERATIONS.with(|defaults| {
        for default in defaults {
            let covers = |own: Toleration| {
                ["", default["key"].str()].contains(&own.key()) && ["", "NoExecute"].contains(&own.effect())
            };
            if !PodSpec(spec).tolerations().any(covers) {
                spec.push("tolerations", default.clone());
            }
        }
    });
}
