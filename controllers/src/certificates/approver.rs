//! Approves a kubelet's request for a client certificate, if the roles of whoever has sent it allow that.

use std::rc::Rc;
use std::time::Duration;

use towtank_model::api::{SigningRequest, has_condition};
use towtank_model::{Json, Key, Kind, Meta, Object, Reason, Request, Result, Status, Subresource, json};

use super::rules::{KUBELET_CLIENT, kubelet_client};
use super::{applicant_of, is_issued, usages_of};
use crate::runtime::{Cache, Context, Delta, Queue, Retries, Setup};

pub(super) const RETRIES: Retries = Retries { first: Duration::from_millis(200), ..Retries::USUAL };

struct Approver {
    cx: Context,
    requests: Cache<SigningRequest>,
    queue: Queue,
}

pub(crate) fn start(setup: &Setup) {
    let this =
        Rc::new(Approver { cx: setup.context(), requests: setup.cache(), queue: Queue::retrying(setup, RETRIES) });
    setup.on(&this, |this, delta: Delta<SigningRequest>| this.queue.add(&delta.object().key));
    setup.run(&this, &this.queue, 5, Approver::sync);
}

fn awaits_verdict(request: &SigningRequest) -> bool {
    request.body["spec"]["signerName"].str() == KUBELET_CLIENT
        && !is_issued(request)
        && !["Approved", "Denied"].iter().any(|verdict| has_condition(&request.body["status"], verdict))
}

impl Approver {
    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(request) = self.requests.get(key).filter(awaits_verdict) else { return Ok(()) };
        let applicant = applicant_of(&self.cx, &request).filter(|it| kubelet_client(it, &usages_of(&request)).is_ok());
        let Some(applicant) = applicant else { return Ok(()) };
        let spec = &request.body["spec"];
        let renewal = (spec["username"].str() == applicant.common_name).then_some(("selfnodeclient", "self kubelet"));
        for (right, whose) in renewal.into_iter().chain([("nodeclient", "kubelet")]) {
            if self.may(spec, right).await? {
                let message = format!("Auto approving {whose} client certificate after SubjectAccessReview.");
                let verdict =
                    json! { "message": message, "reason": "AutoApproved", "status": "True", "type": "Approved" };
                let mut approved = Object::clone(&request);
                approved.body["status"].push("conditions", verdict);
                return self.cx.client().call(Request::update(approved).on(Subresource::Approval)).await.map(drop);
            }
        }
        // No event tells when a binding gives the right, so it is asked for again and again.
        Err(Status::new(Reason::Forbidden, format!("{} may not have this approved", spec["username"].str())))
    }

    async fn may(&self, spec: &Json, subresource: &str) -> Result<bool> {
        let attributes = json! {
            "group": Kind::SIGNING_REQUEST.group,
            "resource": "certificatesigningrequests",
            "subresource": subresource,
            "verb": "create",
        };
        let question = json! {
            "extra": &spec["extra"],
            "groups": &spec["groups"],
            "resourceAttributes": attributes,
            "uid": &spec["uid"],
            "user": &spec["username"],
        };
        let kind = Kind::new("authorization.k8s.io", "SubjectAccessReview");
        let review = self.cx.client().create(Object::new(kind, Meta::default(), json! { "spec": question })).await?;
        Ok(review.body["status"]["allowed"].is_true())
    }
}
