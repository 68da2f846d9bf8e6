//! Signs the approved requests for Kubernetes' own signers, or marks them as failed.

use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use towtank_model::api::{SigningRequest, has_condition};
use towtank_model::pki::{self, Applicant, Terms};
use towtank_model::{Key, Object, Result, Status, json};

use super::approver::RETRIES;
use super::{applicant_of, is_issued, rules, usages_of};
use crate::runtime::{Cache, Context, Delta, Queue, Setup};

const LONGEST_SECONDS: i64 = 365 * 24 * 3600;
/// A certificate is good from so long before now, for those whose clocks are behind.
const BACKDATE_SECONDS: i64 = 300;
/// From this lifetime on, that time counts towards it.
const LONG_SECONDS: i64 = 8 * 3600;

struct Signer {
    cx: Context,
    requests: Cache<SigningRequest>,
    queue: Queue,
}

pub(crate) fn start(setup: &Setup) {
    let this = Rc::new(Signer { cx: setup.context(), requests: setup.cache(), queue: Queue::retrying(setup, RETRIES) });
    setup.on(&this, |this, delta: Delta<SigningRequest>| this.queue.add(&delta.object().key));
    setup.run(&this, &this.queue, 5, Signer::sync);
}

fn awaits_signature(request: &SigningRequest) -> bool {
    let has = |verdict| has_condition(&request.body["status"], verdict);
    has("Approved") && !has("Denied") && !has("Failed") && !is_issued(request)
}

impl Signer {
    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(request) = self.requests.get(key).filter(awaits_signature) else { return Ok(()) };
        let Some(rule) = rules::of_signer(request.body["spec"]["signerName"].str()) else { return Ok(()) };
        let Some(applicant) = applicant_of(&self.cx, &request) else { return Ok(()) };
        let mut changed = Object::clone(&request);
        let status = &mut changed.body["status"];
        match rule(&applicant, &usages_of(&request)) {
            Ok(()) => {
                let certificate =
                    self.sign(&request, &applicant).map_err(|why| Status::internal_error(why.to_string()))?;
                status.set("certificate", STANDARD.encode(certificate));
            }
            Err(why) => status.push(
                "conditions",
                json! { "message": why, "reason": "SignerValidationFailure", "status": "True", "type": "Failed" },
            ),
        }
        self.cx.client().update_status(changed).await.map(drop)
    }

    fn sign(&self, request: &SigningRequest, applicant: &Applicant) -> pki::Result<String> {
        let seconds = request.body["spec"]["expirationSeconds"].as_int().unwrap_or(i64::MAX).min(LONGEST_SECONDS);
        let not_before = self.cx.now().plus_seconds(-BACKDATE_SECONDS);
        let not_after = if seconds < LONG_SECONDS { self.cx.now() } else { not_before }.plus_seconds(seconds);
        let terms = Terms { serial: self.cx.host.random(), not_before, not_after, usages: &usages_of(request) };
        self.cx.host.authority()?.issue(applicant, &terms)
    }
}
