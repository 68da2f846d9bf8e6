//! The verdict on a CertificateSigningRequest.

use super::Handler;
use crate::kinds::check::validated;
use crate::{Json, Object, Result};

/// A condition of one of these types is true, and stays.
const VERDICTS: [&str; 3] = ["Approved", "Denied", "Failed"];

impl Handler<'_> {
    /// The stored body with the conditions of `given`.
    pub(super) fn with_verdict(&self, stored: &Object, given: &Object) -> Result<Json> {
        validated(stored.kind, &stored.key.name, &given.body, |root| {
            let conditions = root.get("status.conditions");
            let has = |all: &Json, verdict: &str| all.items().iter().any(|it| it["type"].str() == verdict);
            for verdict in VERDICTS.into_iter().filter(|verdict| has(stored.body.at("status.conditions"), verdict)) {
                let why = format_args!("updates may not remove a condition of type {verdict:?}");
                conditions.forbidden_if(!has(&conditions, verdict), why);
            }
            conditions.unique("type");
            let is_contrary = has(&conditions, "Approved") && has(&conditions, "Denied");
            conditions.wrong_if(is_contrary, "Approved and Denied conditions are mutually exclusive");
            for condition in conditions.each() {
                let kind = condition.get("type");
                kind.required();
                let is_verdict = VERDICTS.contains(&kind.str());
                condition.get("status").required_one_of(if is_verdict {
                    &["True"]
                } else {
                    &["False", "True", "Unknown"]
                });
            }
        })?;
        let conditions = given.body.at("status.conditions").items().iter().cloned().map(|mut condition| {
            condition.set_default("lastTransitionTime", self.now);
            condition.set_default("lastUpdateTime", self.now);
            condition
        });
        let mut body = stored.body.clone();
        body["status"].set("conditions", Some(Json::from_iter(conditions)).filter(|all| !all.is_zero()));
        Ok(body)
    }
}
