//! A certificate is issued for each approved request and for no other, and a request is not cleaned up early.

use std::sync::Arc;
use std::time::Duration;

use towtank_apiserver::api::has_condition;
use towtank_apiserver::{Kind, Object, Time, pki};
use towtank_controllers::named;

use super::{AtRest, Finding, Invariant, Verdict, Violation, Violations, Write};

const KUBELET_CLIENT: &str = "kubernetes.io/kube-apiserver-client-kubelet";
const SIGNERS: [&str; 3] = ["kubernetes.io/kube-apiserver-client", KUBELET_CLIENT, "kubernetes.io/kubelet-serving"];

#[derive(Default)]
pub(super) struct SignedIfApproved;

#[derive(Debug, thiserror::Error)]
enum Mistake {
    #[error("csr-approving approved {0}, which is not for the client certificate of a node")]
    Approved(Arc<Object>),
    #[error("csr-signing signed {0}, which is not approved for one of its signers")]
    Signed(Arc<Object>),
    #[error("csr-cleaner deleted {0}, which is less than an hour old and has not expired")]
    Cleaned(Arc<Object>),
    #[error("at rest, {0} is approved, and neither signed nor marked as failed")]
    Unanswered(Arc<Object>),
}

impl Finding for Mistake {}

fn applicant_of(request: &Object) -> Option<pki::Applicant> {
    pki::read_request(&pki::bytes_in(&request.body["spec"]["request"])).ok()
}

fn is_to_be_signed(request: &Object) -> bool {
    let has = |verdict| has_condition(&request.body["status"], verdict);
    SIGNERS.contains(&request.body["spec"]["signerName"].str()) && has("Approved") && !has("Failed")
}

fn is_of_node(request: &Object) -> bool {
    let is_node =
        |it: pki::Applicant| it.common_name.starts_with("system:node:") && it.organizations == ["system:nodes"];
    request.body["spec"]["signerName"].str() == KUBELET_CLIENT && applicant_of(request).is_some_and(is_node)
}

fn is_spent(request: &Object, now: Time) -> bool {
    let status = &request.body["status"];
    // Whoever gives a verdict may date it earlier than the request.
    let verdicts = status["conditions"].items().iter().filter_map(|it| Time::parse(it["lastUpdateTime"].str()));
    verdicts.chain(request.creation_timestamp).any(|at| now - at >= Duration::from_hours(1))
        || pki::expiry_of(&pki::bytes_in(&status["certificate"])).is_ok_and(|expiry| expiry <= now)
}

impl Invariant for SignedIfApproved {
    fn follows(&self, kind: Kind) -> bool {
        kind == Kind::SIGNING_REQUEST
    }

    fn on_write(&mut self, Write { actor, change, now, .. }: &Write) -> Verdict {
        let request = &change.object;
        let certificate = &request.body["status"]["certificate"];
        let mistake = match actor.controller {
            named::CSR_APPROVING if !is_of_node(request) => Mistake::Approved,
            named::CSR_SIGNING if certificate.is_set() && !is_to_be_signed(request) => Mistake::Signed,
            named::CSR_CLEANER if !is_spent(request, *now) => Mistake::Cleaned,
            _ => return Ok(()),
        };
        Err(Violation::new(mistake(request.clone())).about([request]))
    }

    fn at_rest(&self, rest: &AtRest) -> Violations {
        let requests = rest.server.peek_all(Kind::SIGNING_REQUEST, "");
        let unsigned = requests.filter(|it| is_to_be_signed(it) && it.body["status"]["certificate"].is_zero());
        // One that cannot be read has a note already.
        unsigned
            .filter(|it| rest.runs(named::CSR_SIGNING) && applicant_of(it).is_some())
            .map(|it| Violation::new(Mistake::Unanswered(it.clone())).about([it]))
            .collect()
    }
}
