//! The controllers of CertificateSigningRequests, and what Kubernetes' own signers ask of one.

pub(crate) mod approver;
pub(crate) mod cleaner;
mod rules;
pub(crate) mod signer;

use towtank_model::Json;
use towtank_model::api::SigningRequest;
use towtank_model::pki::{self, Applicant, Failure};

use crate::runtime::Context;

fn is_issued(request: &SigningRequest) -> bool {
    !request.body["status"]["certificate"].is_zero()
}

fn usages_of(request: &SigningRequest) -> Vec<&str> {
    request.body["spec"]["usages"].items().iter().map(Json::str).collect()
}

/// The server has refused any that cannot be read, so this fails only if nothing can be.
fn applicant_of(cx: &Context, request: &SigningRequest) -> Option<Applicant> {
    let remark = |why: &Failure| cx.host.remark(format!("{} is left as it is: {why}", **request));
    pki::read_request(&pki::bytes_in(&request.body["spec"]["request"])).inspect_err(remark).ok()
}
