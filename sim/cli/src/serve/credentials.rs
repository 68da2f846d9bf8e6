//! The certificate and the token, which are made afresh for each server and never leave it but in the kubeconfig.

use std::error::Error;
use std::sync::Arc;

use base64::Engine;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use subtle::ConstantTimeEq;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;

pub(super) struct Credentials {
    pub(super) tls: TlsAcceptor,
    /// In PEM. Its key is thrown away once it has signed the server's certificate.
    pub(super) authority: String,
    pub(super) token: String,
}

impl Credentials {
    pub(super) fn new() -> Result<Credentials, Box<dyn Error + Send + Sync>> {
        let mut authority = CertificateParams::default();
        authority.distinguished_name.push(DnType::CommonName, "towtank authority");
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

        let mut server = CertificateParams::new(["127.0.0.1".into(), "localhost".into()])?;
        server.distinguished_name.push(DnType::CommonName, "towtank");
        server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        server.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let chain = vec![server.signed_by(&key, &authority)?.into()];
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, which loopback does not need")]
        let provider = Arc::new(ring::default_provider());
        let tls = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let tls = tls.with_no_client_auth().with_single_cert(chain, key.into())?;

        let mut secret = [0; 24];
        getrandom::fill(&mut secret)?;
        let token = format!("towtank-{}", base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(secret));
        Ok(Credentials { tls: Arc::new(tls).into(), authority: authority.pem(), token })
    }

    /// Whether the value of an `Authorization` header has the token.
    pub(super) fn admits(&self, authorization: &[u8]) -> bool {
        authorization.split_at_checked("Bearer ".len()).is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case(b"Bearer ") && bool::from(token.ct_eq(self.token.as_bytes()))
        })
    }
}
