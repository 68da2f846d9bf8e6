//! The calls to admission webhooks, and what their answers do to a write.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::matching::Shown;
use super::{Task, in_version, review_version};
use crate::server::Handler;
use crate::server::write::PendingWrite;
use crate::{Body, CallOut, FieldValidation, Json, Kind, Object, Patch, Request, Result, Status, Str, Verb, json};

/// What a webhook that has been called allows.
struct Allowed {
    /// The version in which it was shown the object, and the object so.
    shown: (Str, Json),
    patch: Option<Json>,
}

impl Task {
    fn webhooks(&self, kind: Kind) -> Vec<Json> {
        self.server().configurations(kind).iter().flat_map(|it| it.body["webhooks"].items().to_vec()).collect()
    }

    /// If any changes the object, the built-in plugins get a second turn, so that a container that it has added has its
    /// token too. So does each webhook that asks for one, if the object has changed since it looked.
    pub(super) async fn ask_mutating_webhooks(&self, request: &Request, write: &mut PendingWrite) -> Result<()> {
        let webhooks = self.webhooks(Kind::MUTATING_WEBHOOKS);
        let mut changes = 0;
        let mut seen = vec![None; webhooks.len()];
        for is_first_turn in [true, false] {
            for (webhook, seen) in webhooks.iter().zip(&mut seen) {
                let is_due = is_first_turn
                    || webhook["reinvocationPolicy"].str() == "IfNeeded" && seen.is_some_and(|it| it < changes);
                if is_due && let Some(allowed) = self.ask(request, write, webhook, true).await? {
                    changes += usize::from(self.apply(request, write, webhook, allowed).await?);
                    *seen = Some(changes);
                }
            }
            if changes == 0 || !is_first_turn {
                break;
            }
            let before = write.object().cloned();
            self.with_handler(request, |handler, _| handler.mutate(write))?;
            changes += usize::from(write.object() != before.as_ref());
        }
        Ok(())
    }

    /// Kubernetes calls them all at once, so each is asked even if another has refused.
    pub(super) async fn ask_validating_webhooks(&self, request: &Request, write: &PendingWrite) -> Result<()> {
        let mut verdict = Ok(());
        for webhook in self.webhooks(Kind::VALIDATING_WEBHOOKS) {
            verdict = verdict.and(self.ask(request, write, &webhook, false).await.map(drop));
        }
        verdict
    }

    /// `None` if the webhook is not for this write, or has failed and may.
    async fn ask(
        &self,
        request: &Request,
        write: &PendingWrite,
        webhook: &Json,
        may_patch: bool,
    ) -> Result<Option<Allowed>> {
        let Some((version, shown)) = self.shown_to(request, write, webhook).await? else { return Ok(None) };
        let name = webhook["name"].to_str();
        let mut asked = shown.request;
        // Both are there even if they are null.
        asked["object"] = shown.object.clone();
        asked["oldObject"] = shown.old_object;
        let timeout = Duration::from_secs(webhook["timeoutSeconds"].int().unsigned_abs());
        let call_out =
            CallOut::new(name.clone(), &webhook["clientConfig"], timeout, request.kind, json! { "request": asked });
        let review_version = review_version(&webhook["admissionReviewVersions"]);
        let response = self.post(call_out, "admission.k8s.io", review_version, "AdmissionReview").await;
        let read = |response: Json| match patch_in(&response, may_patch, review_version) {
            Ok(patch) => Ok((response, patch)),
            Err(why) => Err(format!("received invalid webhook response: {why}")),
        };
        let (response, patch) = match response.and_then(read) {
            Ok(read) => read,
            Err(_) if is_lenient(webhook) => return Ok(None),
            Err(why) => return Err(Status::internal_error(format!("failed calling webhook {name:?}: {why}"))),
        };
        let warnings = response["warnings"].items().iter().map(|warning| warning.str().to_owned());
        request.options.caller.iter().for_each(|caller| caller.warnings.lock().extend(warnings.clone()));
        if !response["allowed"].is_true() {
            let status = &response["status"];
            let why = [&status["message"], &status["reason"]].into_iter().find(|it| !it.is_zero());
            let why = why.map_or(" without explanation".into(), |why| format!(": {}", why.str()));
            return Err(Status::as_given(status, format!("admission webhook {name:?} denied the request{why}")));
        }
        let patch = patch
            .map(|it| serde_json::from_slice(&it).map_err(|why| unusable(webhook, &why.to_string())))
            .transpose()?;
        Ok(Some(Allowed { shown: (version, shown.object), patch }))
    }

    /// The write in the version that a webhook wants, if it concerns that webhook.
    async fn shown_to(&self, request: &Request, write: &PendingWrite, webhook: &Json) -> Result<Option<(Str, Shown)>> {
        // Otherwise a broken webhook could keep its own configuration from being mended.
        if request.kind.group == Kind::POLICY.group {
            return Ok(None);
        }
        let version = self.with_handler(request, |handler, _| {
            Ok(handler.version_for(write, &webhook["rules"], webhook).filter(|_| handler.is_selected(write, webhook)))
        })?;
        let Some(version) = version else { return Ok(None) };
        let shown = self.show(request, write, &version).await?;
        let conditions = &webhook["matchConditions"];
        let is_met = if conditions.is_zero() { Ok(true) } else { self.scope(request, &shown).meets(conditions) };
        self.with_handler(request, |handler, _| match is_met {
            Ok(false) => Ok(None),
            _ if !handler.server.reaches(&webhook["name"].to_str(), webhook) => {
                handler.note_skipped(webhook);
                Ok(None)
            }
            Ok(true) => Ok(Some((version, shown))),
            Err(_) if is_lenient(webhook) => Ok(None),
            Err(why) => Err(Status::forbidden(handler.served, &write.key().name, &why)),
        })
    }

    /// Returns whether the object has changed. A bad patch is no failure of the call, so it fails the write whatever
    /// the failure policy.
    async fn apply(
        &self,
        request: &Request,
        write: &mut PendingWrite,
        webhook: &Json,
        allowed: Allowed,
    ) -> Result<bool> {
        let Allowed { shown: (version, shown), patch } = allowed;
        // Go writes an empty list of operations as null.
        let is_empty = |operations: &Json| operations.is_null() || *operations == Json::from(Vec::new());
        let Some(patch) = patch.filter(|operations| !is_empty(operations)) else { return Ok(false) };
        let (object, stored) = match write {
            PendingWrite::Create(object) | PendingWrite::Submit(object) => (object, None),
            PendingWrite::Update { new, stored } => (new, Some(&**stored)),
            PendingWrite::Delete { .. } => {
                return Err(blame(
                    webhook,
                    "attempted to modify the object, which is not supported for this operation",
                ));
            }
        };
        let patched = self.with_handler(&in_version(request, &version), |handler, _| {
            // The URL of a create names no object, so a webhook is free to.
            if request.verb() == Verb::Create && handler.subresource.own_type().is_none() {
                handler.key.name = Str::default();
            }
            handler.read_patched(&shown, patch, webhook, stored)
        })?;
        let mut patched = Box::new(self.convert(*patched, &version, &request.options.api_version).await?);
        if let Some(stored) = stored {
            // A webhook reaches no further than the request could: through `status`, it cannot change the spec.
            patched = self.with_handler(request, |handler, _| handler.combine(stored, patched))?;
            patched.managed_fields = object.managed_fields.clone();
        }
        Ok(std::mem::replace(object, patched) != *object)
    }
}

impl Handler<'_> {
    fn read_patched(
        &mut self,
        shown: &Json,
        patch: Json,
        webhook: &Json,
        stored: Option<&Object>,
    ) -> Result<Box<Object>> {
        let patched =
            Patch::Json(patch).apply(shown, self.body_type().2).map_err(|it| unusable(webhook, &it.message))?;
        // The client's strictness is about its own body. Unknown fields of a webhook's are dropped in silence.
        self.options.field_validation = FieldValidation::Ignore;
        let patched = self.read(Body::Json(patched), None).map_err(|why| unusable(webhook, &why))?;
        self.accept(patched, stored)
    }

    fn note_skipped(&mut self, webhook: &Json) {
        let notice = format!("the webhook {} was not called, as nothing serves it here", webhook["name"].str());
        if self.server.config.dials_loopback {
            self.warn(|| vec![notice.clone()]);
        }
        self.note(notice);
    }
}

fn is_lenient(webhook: &Json) -> bool {
    webhook["failurePolicy"].str() == "Ignore"
}

fn blame(webhook: &Json, what: &str) -> Status {
    Status::internal_error(format!("admission webhook {} {what}", webhook["name"]))
}

fn unusable(webhook: &Json, why: &str) -> Status {
    blame(webhook, &format!("returned a patch that cannot be used: {why}"))
}

/// The bytes of the patch in a response, or why the response is malformed.
fn patch_in(response: &Json, may_patch: bool, review_version: &str) -> Result<Option<Vec<u8>>, String> {
    if ![Json::Null, false.into(), true.into()].contains(&response["allowed"]) {
        return Err("response.allowed is not a boolean".into());
    }
    let patch =
        STANDARD.decode(response["patch"].str()).map_err(|why| format!("response.patch is not base64: {why}"))?;
    let problem = match (patch.is_empty(), response["patchType"].str()) {
        (true, "") => return Ok(None),
        (is_empty, _) if review_version != "v1" => return Ok((may_patch && !is_empty).then_some(patch)),
        _ if !may_patch => "validating webhook may not return response.patch or response.patchType",
        (false, "JSONPatch") => return Ok(Some(patch)),
        (false, _) => "webhook returned response.patch but not a response.patchType of JSONPatch",
        (true, _) => "webhook returned response.patchType but not response.patch",
    };
    Err(problem.into())
}
