//! The kinds that are questions and are never stored. Every user is answered as the administrator, who may
//! do anything.

use std::sync::Arc;

use crate::kinds::check::validated;
use crate::{Kind, Object, Reply, Result, Status, json};

pub(super) fn answer(mut review: Object) -> Result<Reply> {
    check(&review)?;
    let status = match review.kind.name {
        "SelfSubjectReview" => {
            let groups = ["system:masters", "system:authenticated"];
            json! { "userInfo": json! { "groups": groups, "uid": "admin", "username": "admin" } }
        }
        "SelfSubjectRulesReview" => json! {
            "incomplete": false,
            "nonResourceRules": [json! { "nonResourceURLs": ["*"], "verbs": ["*"] }],
            "resourceRules": [json! { "apiGroups": ["*"], "resources": ["*"], "verbs": ["*"] }],
        },
        "TokenReview" => json! { "error": "towtank issues no tokens that can be reviewed", "user": json! {} },
        "SelfSubjectAccessReview" => json! { "allowed": true },
        _ => json! { "allowed": true, "reason": "towtank does not enforce RBAC" },
    };
    review.body.set("status", status);
    Ok(Reply::Created(Arc::new(review)))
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
    })
}
