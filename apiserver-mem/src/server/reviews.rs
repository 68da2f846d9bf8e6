//! The kinds that are questions and are never stored. There is one user, who may do anything.

use std::sync::Arc;

use super::Call;
use crate::{Body, Reply, Result, json};

impl Call<'_> {
    pub(super) fn review(&mut self, body: Body) -> Result<Reply> {
        let mut review = self.decode(body, None)?;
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
}
