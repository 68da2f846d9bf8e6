//! ValidatingAdmissionPolicies. They call nothing themselves, but may want a write in a version that takes a webhook.

use std::sync::Arc;

use super::Task;
use super::matching::Scope;
use crate::cel::{Program, VARIABLES, Variable};
use crate::server::write::PendingWrite;
use crate::server::{Handler, Server};
use crate::{Json, Kind, Object, Reason, Request, Result, Selector, Status, Str, Table, Verb};

/// What a policy has against a write.
struct Objection {
    message: String,
    reason: Reason,
}

impl From<String> for Objection {
    fn from(message: String) -> Objection {
        Objection { message, reason: Reason::Invalid }
    }
}

impl Server {
    fn bindings_by_policy(&self) -> Table<Str, Vec<Arc<Object>>> {
        let mut by_policy = Table::<_, Vec<_>>::default();
        for binding in self.configurations(Kind::POLICY_BINDING) {
            by_policy.entry(binding.body["spec"]["policyName"].to_str()).or_default().push(binding);
        }
        by_policy
    }
}

impl Task {
    pub(super) async fn apply_policies(&self, request: &Request, write: &PendingWrite) -> Result<()> {
        let policies = self.server().configurations(Kind::POLICY);
        let mut verdict = Ok(());
        let (mut known, mut by_policy) = (0, Table::default());
        for policy in policies {
            // The bindings may have changed while a conversion was awaited.
            let latest = self.server().store.last_change(Kind::POLICY_BINDING);
            if std::mem::replace(&mut known, latest) != latest {
                by_policy = self.server().bindings_by_policy();
            }
            let own = by_policy.swap_remove(&policy.key.name).unwrap_or_default();
            let Some((version, bindings)) =
                self.with_handler(request, |handler, _| Ok(handler.bindings_for(&policy, own, write)))?
            else {
                continue;
            };
            let shown = self.show(request, write, &version).await?;
            let mut scope = self.scope(request, &shown);
            let namespace =
                self.server().peek_cluster(Kind::NAMESPACE, &write.key().namespace).map(|it| it.to_json("v1"));
            scope.0.push(("namespaceObject".into(), Variable::new(&namespace.into())));
            for binding in bindings {
                let params = self.params(request, &policy, &binding).await?;
                let judged = self
                    .with_handler(request, |handler, _| handler.judge(write, &policy, &binding, params, &mut scope));
                verdict = verdict.and(judged);
            }
        }
        verdict
    }

    /// Each value of `params` that a binding has the policy run with, or why it is of no use.
    async fn params(&self, request: &Request, policy: &Object, binding: &Object) -> Result<Result<Vec<Json>, String>> {
        let (kind, reference) = (&policy.body["spec"]["paramKind"], &binding.body["spec"]["paramRef"]);
        if kind.is_null() || reference.is_null() {
            return Ok(Ok(vec![Json::Null]));
        }
        let registry = self.server().registry.clone();
        let Some(resource) = registry.exactly(kind["apiVersion"].str(), kind["kind"].str()) else {
            let kind = format!("{}, Kind={}", kind["apiVersion"].str(), kind["kind"].str());
            return Ok(Err(format!(
                "failed to configure policy: failed to find resource referenced by paramKind: '{kind}'"
            )));
        };
        let unusable = |why: &str| Ok(Err(format!("failed to configure binding: {why}")));
        let namespace = match (resource.namespaced, reference["namespace"].as_str()) {
            (true, None) if request.key.namespace.is_empty() => {
                return unusable(
                    "cannot use namespaced paramRef in policy binding that matches cluster-scoped resources",
                );
            }
            (true, named) => named.map_or_else(|| request.key.namespace.clone(), Str::from),
            (false, Some(_)) => {
                return unusable("paramRef.namespace must not be provided for a cluster-scoped `paramKind`");
            }
            (false, None) => Str::default(),
        };
        let found = if let Some(name) = reference["name"].as_str() {
            Vec::from_iter(self.server().peek_in(resource.stored_kind(), &namespace, &name.into()).cloned())
        } else {
            let selector = Selector::from_json(&reference["selector"]);
            let all = self.server().store.in_name_order(resource.stored_kind(), &namespace);
            all.into_iter().filter(|it| selector.matches(&it.labels)).collect()
        };
        if found.is_empty() && reference["parameterNotFoundAction"].str() == "Deny" {
            return unusable("no params found for policy binding with `Deny` parameterNotFoundAction");
        }
        let found = self.read_all_in(resource.stored_kind(), found, &resource.api_version).await?;
        Ok(Ok(found.iter().map(|object| resource.to_json(object)).collect()))
    }
}

impl Handler<'_> {
    /// The version in which a policy takes a write, and those of its bindings that do too, if there are any.
    fn bindings_for(
        &self,
        policy: &Object,
        mut bindings: Vec<Arc<Object>>,
        write: &PendingWrite,
    ) -> Option<(Str, Vec<Arc<Object>>)> {
        let is_in_scope = |criteria: &Json| {
            self.is_selected(write, criteria)
                && self.version_for(write, &criteria["excludeResourceRules"], criteria).is_none()
        };
        let constraints = &policy.body["spec"]["matchConstraints"];
        // A review is a question, and no policy's business.
        let version = self
            .version_for(write, &constraints["resourceRules"], constraints)
            .filter(|_| self.resource.allows(Verb::Get))?;
        bindings.retain(|binding| {
            let criteria = &binding.body["spec"]["matchResources"];
            let rules = &criteria["resourceRules"];
            let is_named = || rules.is_zero() || self.version_for(write, rules, criteria).is_some();
            criteria.is_null() || is_in_scope(criteria) && is_named()
        });
        (!bindings.is_empty() && is_in_scope(constraints)).then_some((version, bindings))
    }

    fn judge(
        &mut self,
        write: &PendingWrite,
        policy: &Object,
        binding: &Object,
        params: Result<Vec<Json>, String>,
        scope: &mut Scope,
    ) -> Result<()> {
        let spec = &policy.body["spec"];
        let takes = |action: &str| binding.body["spec"]["validationActions"].items().contains(&action.into());
        // A binding that is of no use refuses, whatever its actions.
        let (denies, objections) = match params {
            Ok(params) => (takes("Deny"), params.iter().flat_map(|params| objections(spec, params, scope)).collect()),
            Err(why) => (true, Vec::from_iter(failure(spec, why))),
        };
        let subject = format!("ValidatingAdmissionPolicy '{}' with binding '{}'", policy.key.name, binding.key.name);
        if takes("Warn") && !denies {
            self.warn(|| {
                objections.iter().map(|it| format!("Validation failed for {subject}: {}", it.message)).collect()
            });
        }
        let Some(Objection { message, reason }) = objections.into_iter().next().filter(|_| denies) else {
            return Ok(());
        };
        let why = format!("{subject} denied request: {message}");
        let refusal =
            Status::forbidden(self.served, &write.key().name, &why).for_reason(reason).because("", "", why.clone());
        let object = write.object().or(write.stored().map(Arc::as_ref)).expect("a write has an object, new or stored");
        self.refuse_or_note(object, &why, refusal)
    }
}

/// What comes of an error, by the policy's `failurePolicy`.
fn failure(spec: &Json, why: String) -> Option<Objection> {
    (spec["failurePolicy"].str() != "Ignore").then(|| why.into())
}

fn objections(spec: &Json, params: &Json, scope: &mut Scope) -> Vec<Objection> {
    let shared = scope.0.len();
    scope.0.push(("params".into(), Variable::new(params)));
    let objections = match scope.meets(&spec["matchConditions"]) {
        Ok(false) => Vec::new(),
        Err(why) => Vec::from_iter(failure(spec, why)),
        Ok(true) => {
            for variable in spec["variables"].items() {
                let name = variable["name"].str();
                // Its error matters only to an expression that reads it.
                let value = scope.evaluate(&variable["expression"], Program::evaluate_variable);
                let value = value.unwrap_or_else(|why| {
                    Variable::failed(format!("composited variable {name:?} fails to evaluate: {why}"))
                });
                scope.0.push((format!("{VARIABLES}.{name}"), value));
            }
            spec["validations"].items().iter().filter_map(|validation| objection(spec, validation, scope)).collect()
        }
    };
    scope.0.truncate(shared);
    objections
}

fn objection(spec: &Json, validation: &Json, scope: &Scope) -> Option<Objection> {
    match scope.evaluate(&validation["expression"], Program::evaluate) {
        Ok(Json::Bool(true)) => return None,
        Ok(_) => {}
        Err(why) => return failure(spec, why),
    }
    // A message expression that fails, or gives nothing fit to show, falls back on the plain message.
    let made = scope.evaluate(&validation["messageExpression"], Program::evaluate).unwrap_or_default();
    let messages = [&made, &validation["message"]].map(|message| message.str().trim());
    let message = messages.into_iter().find(|message| !message.is_empty() && !message.contains('\n'));
    let message =
        message.map_or_else(|| format!("failed expression: {}", validation["expression"].str().trim()), String::from);
    let reason = match validation["reason"].str() {
        "Forbidden" => Reason::Forbidden,
        "RequestEntityTooLarge" => Reason::RequestEntityTooLarge,
        _ => Reason::Invalid,
    };
    Some(Objection { message, reason })
}
