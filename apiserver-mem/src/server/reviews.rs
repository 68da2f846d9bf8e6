//! The kinds that are questions about users, and are never stored.

use std::sync::Arc;

use super::Handler;
use crate::kinds::check::{Check, validated};
use crate::kinds::metadata;
use crate::rbac::Decision;
use crate::{
    FieldSelector, Json, Key, Kind, Meta, Object, Permission, Reply, Result, Selector, Status, UserInfo, json, names,
};

impl Handler<'_> {
    pub(super) fn answer_review(&mut self, mut review: Object) -> Result<Reply> {
        check(&review)?;
        let spec = &review.body["spec"];
        let status = match review.kind.name {
            "SelfSubjectReview" => json! { "userInfo": self.user.to_json() },
            "SelfSubjectRulesReview" => self.own_rules(spec["namespace"].str()),
            "TokenReview" => self.review_token(spec)?,
            "SelfSubjectAccessReview" => self.review_access(&self.user.clone(), spec),
            _ => {
                let groups = spec["groups"].items().iter().map(Json::to_str).collect();
                self.review_access(&UserInfo { name: spec["user"].to_str(), groups, ..UserInfo::default() }, spec)
            }
        };
        review.body.set("status", status);
        Ok(Reply::Created(Arc::new(review)))
    }

    fn review_access(&mut self, user: &UserInfo, spec: &Json) -> Json {
        let permission = match (&spec["resourceAttributes"], &spec["nonResourceAttributes"]) {
            (Json::Null, url) => Permission::of_path(url["verb"].str(), url["path"].str()),
            (it, _) => {
                let key = Key::new(it["namespace"].to_str(), it["name"].to_str());
                Permission::new(it["verb"].str(), it["group"].str(), it["resource"].str(), &key)
                    .of_part(it["subresource"].str())
            }
        };
        let Decision { is_allowed, reason } = self.server.rbac().decide(user, &permission);
        let ignored = ignored_selectors(&spec["resourceAttributes"]);
        json! { "allowed": is_allowed, "evaluationError": Json::unless_zero(ignored), "reason": Json::unless_zero(reason) }
    }

    fn own_rules(&mut self, namespace: &str) -> Json {
        let rbac = self.server.rbac();
        let everything = [
            json! { "apiGroups": ["*"], "resources": ["*"], "verbs": ["*"] },
            json! { "nonResourceURLs": ["*"], "verbs": ["*"] },
        ];
        let rules =
            || rbac.rules_of(&self.user, namespace).chain(everything.iter().filter(|_| self.server.config.allows_all));
        json! {
            "evaluationError": rbac.missing_roles(&self.user, namespace),
            "incomplete": false,
            "nonResourceRules": Json::from_iter(rules().filter(|rule| rule["nonResourceURLs"].is_set())),
            "resourceRules": Json::from_iter(rules().filter(|rule| rule["resources"].is_set())),
        }
    }

    fn review_token(&self, spec: &Json) -> Result<Json> {
        let asked: Vec<_> = spec["audiences"].items().iter().map(Json::to_str).collect();
        let audiences = if asked.is_empty() { self.server.config.own_audiences() } else { &asked };
        Ok(match self.server.bearer_of(spec["token"].str(), audiences, self.now)? {
            Ok((user, shared)) => {
                json! { "audiences": Json::from_iter(shared), "authenticated": true, "user": user.to_json() }
            }
            Err(why) => json! { "error": why, "user": json! {} },
        })
    }
}

/// A question that asks nothing gets no answer.
fn check(review: &Object) -> Result<()> {
    let name = review.kind.name;
    let spec = &review.body["spec"];
    if name == "TokenReview" && spec["token"].is_zero() {
        return Err(Status::bad_request("token is required for TokenReview in authentication"));
    } else if name == "SelfSubjectRulesReview" && spec["namespace"].is_zero() {
        return Err(Status::bad_request("no namespace on request"));
    } else if !name.ends_with("AccessReview") {
        return Ok(());
    }
    validated(Kind::new(review.kind.group, ""), "", &review.body, |root| {
        let resource = root.get("spec.resourceAttributes");
        let other = root.get("spec.nonResourceAttributes");
        other.invalid_if(
            resource.is_set() && other.is_set(),
            "cannot be specified in combination with resourceAttributes",
        );
        let why = "exactly one of nonResourceAttributes or resourceAttributes must be specified";
        resource.invalid_if(resource.is_null() && other.is_null(), why);
        let is_about_nobody = !name.starts_with("Self") && spec["user"].is_zero() && spec["groups"].is_zero();
        root.get("spec.user").or_empty().invalid_if(is_about_nobody, "at least one of user or group must be specified");
        ["fieldSelector", "labelSelector"]
            .iter()
            .filter_map(|it| resource.get(it).present())
            .for_each(|it| selector(&it));
        for requirement in resource.get("labelSelector.requirements").each() {
            requirement.get("key").follows(names::qualified);
            requirement.get("values").all_follow(names::label_value);
        }
        resource.get("fieldSelector.requirements").each().for_each(|it| _ = it.get("key").required());
        let bare = Meta { managed_fields: review.managed_fields.clone(), ..Meta::named(review.key.sibling("")) };
        root.get("metadata").wrong_if(review.meta != bare, "must be empty");
        if name.starts_with("Local") {
            let namespace = resource.get("namespace").or_empty();
            namespace.invalid_if(
                resource.is_set() && namespace.str() != review.key.namespace,
                "must match metadata.namespace",
            );
            other.invalid_if(other.is_set(), "disallowed on this kind of request");
        }
    })
}

/// A selector in a question is text or requirements. An operator that this version does not know is let through.
fn selector(selector: &Check) {
    let (text, requirements) = (selector.get("rawSelector"), selector.get("requirements"));
    text.invalid_if(text.is_set() && requirements.is_set(), "may not specified at the same time as requirements");
    requirements.missing_if(selector.is_zero(), "requirements or rawSelector is required");
    for requirement in requirements.each() {
        _ = metadata::is_known_requirement(&requirement);
    }
}

/// RBAC goes by no selector, but says which it could not even read.
fn ignored_selectors(attributes: &Json) -> String {
    let complaint = |field: &str| {
        let (text, requirements) = (attributes[field]["rawSelector"].str(), attributes[field]["requirements"].items());
        let is_of_fields = field == "fieldSelector";
        let is_read =
            if is_of_fields { text.parse::<FieldSelector>().is_ok() } else { text.parse::<Selector>().is_ok() };
        let understood = requirements.iter().filter(|it| match it["operator"].str() {
            "In" | "NotIn" => !is_of_fields || it["values"].items().len() == 1,
            operator => !is_of_fields && matches!(operator, "Exists" | "DoesNotExist"),
        });
        let understood = understood.count();
        let extent = if understood > 0 { "partially " } else { "" };
        (!is_read || understood < requirements.len())
            .then(|| format!("spec.resourceAttributes.{field} {extent}ignored due to parse error"))
    };
    Vec::from_iter(["fieldSelector", "labelSelector"].into_iter().filter_map(complaint)).join("; ")
}
