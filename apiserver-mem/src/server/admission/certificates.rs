//! The plugins for CertificateSigningRequests: who may approve or sign one, and what nobody may ask for.

use crate::pki::{bytes_in, read_request};
use crate::server::Handler;
use crate::{Key, Object, Permission, Plugin, Result, Subresource};

const CLIENT_SIGNER: &str = "kubernetes.io/kube-apiserver-client";

impl Handler<'_> {
    pub(super) fn admit_signing_request(&mut self, request: &Object, stored: Option<&Object>) -> Result<()> {
        let spec = &request.body["spec"];
        let signer = spec["signerName"].str();
        let changes_status = stored.is_some_and(|it| it.body["status"] != request.body["status"]);
        match self.subresource {
            Subresource::Approval if self.is_on(Plugin::CertificateApproval) => {
                self.act_for(signer, "approve", request)
            }
            Subresource::Status if changes_status && self.is_on(Plugin::CertificateSigning) => {
                self.act_for(signer, "sign", request)
            }
            Subresource::None if stored.is_none() && self.is_on(Plugin::CertificateSubjectRestriction) => {
                let groups = || read_request(&bytes_in(&spec["request"])).unwrap_or_default().organizations;
                if signer == CLIENT_SIGNER && groups().iter().any(|group| group == "system:masters") {
                    let why = format!("use of {signer} signer with system:masters group is not allowed");
                    return Err(self.refuse(request, &why));
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// That takes a right to the signer, or to all of its domain.
    fn act_for(&mut self, signer: &str, verb: &str, request: &Object) -> Result<()> {
        let to = |name: &str| Permission::new(verb, request.kind.group, "signers", &Key::cluster(name));
        let domain = to(&format!("{}/*", signer.split('/').next().unwrap_or_default()));
        let needed = if self.server.allows(&self.user, &domain) { domain } else { to(signer) };
        self.require(needed).map_err(|_| {
            self.refuse(request, &format!("user not permitted to {verb} requests with signerName {signer:?}"))
        })
    }
}
