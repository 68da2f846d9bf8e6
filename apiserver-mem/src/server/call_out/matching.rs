//! Which webhooks and policies a write concerns, and what they are shown of it.

use std::sync::Arc;

use super::{Task, in_version};
use crate::cel::{Failure, Program, Variable};
use crate::server::write::PendingWrite;
use crate::server::{Handler, Server};
use crate::{Json, Kind, Map, Object, Plugin, Request, Resource, Result, Selector, Str, Subresource, aggregate, json};

/// What one expression may cost.
const BUDGET: u64 = 2_000_000;

/// The kinds that configure admission, each with its plugin.
const CONFIGURATIONS: [(Kind, Plugin); 3] = [
    (Kind::MUTATING_WEBHOOKS, Plugin::MutatingAdmissionWebhook),
    (Kind::POLICY, Plugin::ValidatingAdmissionPolicy),
    (Kind::VALIDATING_WEBHOOKS, Plugin::ValidatingAdmissionWebhook),
];

/// A write in the version that a webhook or a policy has asked for.
pub(super) struct Shown {
    /// That of an AdmissionReview, without the objects.
    pub(super) request: Json,
    pub(super) object: Json,
    pub(super) old_object: Json,
}

/// What the names in an expression stand for.
pub(super) struct Scope(pub(super) Vec<(String, Variable)>);

fn lists(rule: &Json, list: &str, wanted: &str) -> bool {
    rule[list].items().iter().any(|it| it.str() == "*" || it.str() == wanted)
}

fn covers(rule: &Json, resource: &Resource, subresource: Subresource) -> bool {
    let names = |pattern: &Json| {
        let (plural, part) = pattern.str().split_once('/').unwrap_or((pattern.str(), ""));
        ["*", &resource.plural].contains(&plural) && ["*", subresource.name()].contains(&part)
    };
    rule["resources"].items().iter().any(names)
        && lists(rule, "apiGroups", resource.kind.group)
        && lists(rule, "apiVersions", resource.version())
        && rule["scope"].str() != if resource.namespaced { "Cluster" } else { "Namespaced" }
}

impl Server {
    /// Those of one kind that act, by name.
    pub(super) fn configurations(&self, kind: Kind) -> Vec<Arc<Object>> {
        let is_on = CONFIGURATIONS.iter().all(|(own, plugin)| *own != kind || self.config.plugins.has(*plugin));
        if is_on { self.store.in_name_order(kind, &Str::default()) } else { Vec::new() }
    }

    /// Whether any rule names the resource. It spares other writes the stages.
    #[inline]
    pub(super) fn may_admit(&self, request: &Request) -> bool {
        CONFIGURATIONS.iter().any(|(kind, _)| self.store.has_had(*kind)) && self.is_named_by_a_rule(request)
    }

    fn is_named_by_a_rule(&self, request: &Request) -> bool {
        // Otherwise a broken one could never be mended.
        let is_exempt = [Kind::POLICY, Kind::POLICY_BINDING].contains(&request.kind);
        let Some(resource) = self.registry.get(request.kind).filter(|_| !is_exempt) else { return false };
        let all = CONFIGURATIONS.iter().flat_map(|(kind, _)| self.peek_all(*kind, ""));
        let mut rules = all.flat_map(|configuration| {
            let body = &configuration.body;
            let of_webhooks = body["webhooks"].items().iter().flat_map(|webhook| webhook["rules"].items());
            of_webhooks.chain(body["spec"]["matchConstraints"]["resourceRules"].items())
        });
        let names = |pattern: &Json| pattern.str().starts_with('*') || pattern.str().starts_with(&*resource.plural);
        rules.any(|rule| rule["resources"].items().iter().any(names))
    }
}

impl Handler<'_> {
    /// The version in which one of the rules takes a write. `criteria` has the `matchPolicy`.
    pub(super) fn version_for(&self, write: &PendingWrite, rules: &Json, criteria: &Json) -> Option<Str> {
        let equivalents = self.server.registry.versions(self.resource.kind).filter(|it| it.has(self.subresource));
        let equivalents = equivalents.filter(|_| criteria["matchPolicy"].str() != "Exact");
        let applies = |rule: &&Json| {
            let names = rule["resourceNames"].items();
            lists(rule, "operations", write.operation())
                && (names.is_empty() || names.contains(&(&write.key().name).into()))
        };
        let is_covered =
            |it: &&Resource| rules.items().iter().filter(applies).any(|rule| covers(rule, it, self.subresource));
        [self.served].into_iter().chain(equivalents).find(is_covered).map(|resource| resource.api_version.clone())
    }

    /// Whether the `namespaceSelector` and the `objectSelector` both take a write.
    pub(super) fn is_selected(&self, write: &PendingWrite, criteria: &Json) -> bool {
        let nothing = Map::new();
        let [of_namespaces, of_objects] =
            ["namespaceSelector", "objectSelector"].map(|it| Selector::from_json(&criteria[it]));
        let versions = || write.object().into_iter().chain(write.stored().map(Arc::as_ref));
        let namespace = match self.resource.kind {
            Kind::NAMESPACE => versions().next(),
            _ => self.server.peek_cluster(Kind::NAMESPACE, &self.key.namespace).map(Arc::as_ref),
        };
        let is_outside = !self.resource.namespaced && self.resource.kind != Kind::NAMESPACE;
        // A Scale has no labels of its own.
        let labels = |object: &'_ Object| {
            if self.subresource == Subresource::Scale { nothing.clone() } else { object.labels.clone() }
        };
        (is_outside || of_namespaces.matches(namespace.map_or(&nothing, |it| &it.labels)))
            && versions().any(|object| of_objects.matches(&labels(object)))
    }

    /// An object as a webhook sees it, which is as the client would.
    pub(super) fn as_shown(&self, object: &Object) -> Json {
        match self.subresource.own_type() {
            Some((_, api_version, _)) => self.view(Arc::new(object.clone())).to_json(api_version),
            None => self.served.to_json(object),
        }
    }

    /// The kind and the resource, as a review names them.
    fn types(&self) -> (Json, Json) {
        let (kind, api_version, _) = self.body_type();
        let version = api_version.rsplit('/').next();
        let resource = json! { "group": self.served.kind.group, "resource": &self.served.plural, "version": self.served.version() };
        (json! { "group": kind.group, "kind": kind.name, "version": version }, resource)
    }

    fn admission_request(&self, write: &PendingWrite) -> Json {
        let (kind, resource) = self.types();
        let options_kind = match write {
            PendingWrite::Create(_) | PendingWrite::Submit(_) => "CreateOptions",
            PendingWrite::Update { .. } => "UpdateOptions",
            PendingWrite::Delete { .. } => "DeleteOptions",
        };
        let options = self.options.caller.as_ref().map(|caller| caller.options.clone()).unwrap_or_default();
        let key = write.key();
        let namespace = if self.resource.kind == Kind::NAMESPACE { &key.name } else { &key.namespace };
        json! {
            "dryRun": self.options.dry_run,
            "name": Json::unless_zero(&key.name),
            "namespace": Json::unless_zero(namespace),
            "operation": write.operation(),
            "options": options.with("apiVersion", "meta.k8s.io/v1").with("kind", options_kind),
            "requestKind": kind,
            "requestResource": resource,
            "requestSubResource": Json::unless_zero(self.subresource.name()),
            "subResource": Json::unless_zero(self.subresource.name()),
            "userInfo": self.user.to_json(),
        }
    }
}

impl Task {
    pub(super) async fn show(&self, request: &Request, write: &PendingWrite, api_version: &str) -> Result<Shown> {
        let mut objects = [write.object().cloned(), write.stored().map(|stored| Object::clone(stored))];
        for object in objects.iter_mut().flatten() {
            *object = self.convert(object.clone(), &request.options.api_version, api_version).await?;
        }
        let own = self.with_handler(request, |handler, _| Ok(handler.admission_request(write)))?;
        self.with_handler(&in_version(request, api_version), |handler, _| {
            let (kind, resource) = handler.types();
            let [object, old_object] = objects.map(|object| object.map(|it| handler.as_shown(&it)).into());
            Ok(Shown { request: own.with("kind", kind).with("resource", resource), object, old_object })
        })
    }

    /// The variables that webhooks and policies have in common.
    pub(super) fn scope(&self, request: &Request, shown: &Shown) -> Scope {
        let authorizer = Variable::authorizer(self.server().rbac(), request.user.clone(), &shown.request);
        let plain = [("object", &shown.object), ("oldObject", &shown.old_object), ("request", &shown.request)];
        let plain = plain.into_iter().map(|(name, value)| (name.into(), Variable::new(value)));
        Scope(plain.chain([("authorizer".into(), authorizer)]).collect())
    }
}

impl Scope {
    /// `how` is given the program, the variables and a budget. An error is in the words of a refusal.
    pub(super) fn evaluate<T>(
        &self,
        source: &Json,
        how: impl FnOnce(&Program, &[(&str, &Variable)], &mut u64) -> Result<T, Failure>,
    ) -> Result<T, String> {
        let program =
            Program::cached(source.str()).map_err(|why| format!("compilation error: compilation failed: {why}"))?;
        let variables: Vec<_> = self.0.iter().map(|(name, value)| (name.as_str(), value)).collect();
        let mut budget = BUDGET;
        how(&program, &variables, &mut budget)
            .map_err(|why| format!("expression '{}' resulted in error: {why}", source.str()))
    }

    /// One that is false settles it, whatever errors the others have.
    pub(super) fn meets(&self, conditions: &Json) -> Result<bool, String> {
        let results: Vec<_> =
            conditions.items().iter().map(|it| self.evaluate(&it["expression"], Program::evaluate)).collect();
        if results.contains(&Ok(false.into())) {
            return Ok(false);
        }
        aggregate(results.into_iter().filter_map(Result::err)).map_or(Ok(true), Err)
    }
}
