//! What a pod is given on its way in: an account and its token, a priority, and tolerations.

use super::precedents::Precedent;
use super::token;
use crate::api::{PodSpec, Toleration, set_condition};
use crate::kinds::pod::MIRROR;
use crate::kinds::scheduling::SYSTEM_PRIORITIES;
use crate::server::Handler;
use crate::{Json, Key, Kind, Object, Plugin, Result, Set, Str, Time, json};

thread_local! {
    // Every pod shares these. A copy per thread keeps parallel runs from fighting over their reference counts.
    static DEFAULT_TOLERATIONS: [Json; 2] = [super::NOT_READY, "node.kubernetes.io/unreachable"].map(|key| {
        json! { "effect": "NoExecute", "key": key, "operator": "Exists", "tolerationSeconds": 300 }
    });
}

impl Handler<'_> {
    /// The plugins run in Kubernetes' order, which decides whose refusal a client hears.
    pub(super) fn admit_pod(&mut self, pod: &mut Object) -> Result<()> {
        self.default_resources(pod);
        let is_mirror = pod.annotations.contains_key(MIRROR);
        let server = &mut *self.server;
        if let Some(precedent) = server.precedents.find(pod, &server.store).filter(|_| !is_mirror) {
            let before = cfg!(debug_assertions).then(|| (pod.clone(), server.rng.clone()));
            pod.body["spec"] = precedent.follow(&mut server.rng);
            // This is what tells of a plugin that reads something which precedents do not know of.
            if let Some((mut afresh, rng)) = before {
                self.server.rng = rng;
                assert!(self.admit_spec(&mut afresh).is_ok() && afresh == *pod, "a precedent is out of date");
            }
            return Ok(());
        }
        // A spec that came as text is its own, and will not come again.
        let sent = (self.options.caller.is_none() && !is_mirror).then(|| pod.body["spec"].clone());
        let token_volume = self.admit_spec(pod)?;
        if let Some(sent) = sent {
            let namespace = pod.key.namespace.clone();
            self.server.precedents.add(Precedent { namespace, sent, admitted: pod.body["spec"].clone(), token_volume });
        }
        Ok(())
    }

    /// The plugins that a [`Precedent`] stands in for. Returns the name that was drawn for the token's volume, if any.
    fn admit_spec(&mut self, pod: &mut Object) -> Result<Option<Str>> {
        let token_volume = if self.is_on(Plugin::ServiceAccount) { self.admit_service_account(pod)? } else { None };
        if self.is_on(Plugin::Priority) {
            self.admit_priority(pod)?;
        }
        if self.is_on(Plugin::DefaultTolerationSeconds) {
            add_default_tolerations(&mut pod.body["spec"]);
        }
        if self.is_on(Plugin::RuntimeClass) {
            self.admit_runtime_class(pod)?;
        }
        Ok(token_volume)
    }

    /// A client that writes a pod afresh does not lose what admission gave it.
    pub(super) fn admit_pod_update(&self, spec: &mut Json, stored: &Json) {
        for field in ["preemptionPolicy", "priority"].into_iter().filter(|_| self.is_on(Plugin::Priority)) {
            spec.set_default(field, &stored[field]);
        }
        if self.is_on(Plugin::DefaultTolerationSeconds) {
            add_default_tolerations(spec);
        }
    }

    /// A pod takes on the overhead and the placement of its RuntimeClass.
    fn admit_runtime_class(&self, pod: &mut Object) -> Result<()> {
        let Some(name) = pod.body["spec"]["runtimeClassName"].as_str() else { return Ok(()) };
        let Some(class) = self.server.peek(Kind::RUNTIME_CLASS, &Key::cluster(name)) else {
            return Err(self.refuse(pod, &format!("pod rejected: RuntimeClass {name:?} not found")));
        };
        let scheduling = &class.body["scheduling"];
        let overhead = &class.body["overhead"]["podFixed"];
        let own_overhead = pod.body.at("spec.overhead");
        let own_labels = pod.body.at("spec.nodeSelector");
        // The scheduler trusts the overhead, so a pod may not state one of its own.
        if own_overhead.is_set() && own_overhead != overhead {
            return Err(self.refuse(pod, "pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead"));
        }
        for (key, wanted) in scheduling["nodeSelector"].map().iter() {
            if let Some(own) = own_labels[key].as_str().filter(|own| *own != wanted.str()) {
                let class = format!("runtimeClass.scheduling.nodeSelector[{key}] = {}", wanted.str());
                return Err(self.refuse(pod, &format!("conflict: {class}; pod.spec.nodeSelector[{key}] = {own}")));
            }
        }
        let spec = &mut pod.body["spec"];
        spec.set_default("overhead", overhead);
        if scheduling["nodeSelector"].is_set() {
            spec["nodeSelector"].map_mut().overlay(scheduling["nodeSelector"].map());
        }
        let mut present: Set<_> = spec["tolerations"].items().iter().cloned().collect();
        for toleration in scheduling["tolerations"].items() {
            if present.insert(toleration.clone()) {
                spec["tolerations"].items_mut().push(toleration.clone());
            }
        }
        Ok(())
    }

    /// A pod runs as an account that exists, and gets its token unless the pod or the account declines. Returns
    /// the name that it has drawn for the token's volume, if any.
    fn admit_service_account(&mut self, pod: &mut Object) -> Result<Option<Str>> {
        // A kubelet runs a static pod without the server, so its mirror cannot depend on an account.
        if pod.annotations.contains_key(MIRROR) {
            let has_account = pod.body["spec"]["serviceAccountName"].is_set();
            let why = "a mirror pod may not reference service accounts";
            return if has_account { Err(self.refuse(pod, why)) } else { Ok(None) };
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
        // The pod's choice wins over the account's.
        let choices = [&spec["automountServiceAccountToken"], &account["automountServiceAccountToken"]];
        if !choices.into_iter().find(|choice| choice.is_set()).is_none_or(Json::is_true) {
            return Ok(None);
        }
        let own = token::own_name(spec);
        let drawn = own.is_none().then(|| token::draw_name(&mut self.server.rng));
        token::mount(spec, own.or(drawn.clone()).into());
        Ok(drawn)
    }

    /// The priority always follows from a class. A pod may repeat it, but cannot choose it.
    fn admit_priority(&self, pod: &mut Object) -> Result<()> {
        let wanted = pod.body["spec"]["priorityClassName"].to_str();
        let class = if wanted.is_empty() {
            let defaults =
                self.server.peek_all(Kind::PRIORITY_CLASS, "").filter(|it| it.body["globalDefault"].is_true());
            // A race can leave two defaults, and then Kubernetes takes the lower.
            defaults.min_by_key(|class| class.body["value"].int())
        } else {
            self.server.peek(Kind::PRIORITY_CLASS, &Key::cluster(wanted.clone()))
        };
        // The system classes hold even in a cluster that does not store them.
        let system = SYSTEM_PRIORITIES.iter().find(|(name, _)| *name == wanted).map(|(_, value)| *value);
        let Some(priority) = class.map(|class| class.body["value"].int()).or(system).or(wanted.is_empty().then_some(0))
        else {
            return Err(self.refuse(pod, &format!("no PriorityClass with name {wanted} was found")));
        };
        if let Some(given) = pod.body["spec"]["priority"].as_int().filter(|given| *given != priority) {
            let why = format!(
                "the integer value of priority ({given}) must not be provided in pod spec; priority admission \
                 controller computed {priority} from the given PriorityClass name"
            );
            return Err(self.refuse(pod, &why));
        }
        let policy =
            class.map_or(Str::new_static("PreemptLowerPriority"), |class| class.body["preemptionPolicy"].to_str());
        if let Some(given) = pod.body["spec"]["preemptionPolicy"].as_str().filter(|given| *given != policy) {
            let why = format!(
                "the string value of PreemptionPolicy ({given}) must not be provided in pod spec; priority admission \
                 controller computed {policy} from the given PriorityClass name"
            );
            return Err(self.refuse(pod, &why));
        }
        let spec = &mut pod.body["spec"];
        spec.set("preemptionPolicy", policy);
        spec.set("priority", priority);
        spec.set_default("priorityClassName", class.map(|class| &class.key.name));
        Ok(())
    }
}

/// The scheduler never sees a gated pod, so it falls to the server to say why the pod waits.
pub(super) fn report_gates(pod: &mut Object, now: Time) {
    if pod.body["spec"]["schedulingGates"].is_set() {
        let gated = json! {
            "message": "Scheduling is blocked due to non-empty scheduling gates",
            "reason": "SchedulingGated",
            "status": "False",
            "type": "PodScheduled",
        };
        set_condition(&mut pod.body["status"], gated, now);
    }
}

/// Gives a pod five minutes on a node that is not ready or not reachable, unless it has said how long it stays.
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
