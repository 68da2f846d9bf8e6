//! The certificate, the token and the keys, which are made afresh for each server and never leave it but in the kubeconfig.

use std::error::Error;
use std::sync::Arc;

use base64::Engine;
use rcgen::{
    BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use tokio_rustls::rustls::pki_types::CertificateDer;
use towtank_apiserver::pki::Authority;
use towtank_apiserver::{Time, TokenKeys};

use super::Tls;
use crate::failure::Failure;

pub(crate) struct Credentials {
    pub(crate) authority: CertifiedIssuer<'static, KeyPair>,
    /// The server's, with its key.
    pub(crate) certificate: Certificate,
    pub(crate) key: KeyPair,
    /// The administrator's.
    pub(crate) token: String,
    pub(crate) token_keys: TokenKeys,
}

/// Of the curves, this is the one that Kubernetes signs tokens with, and by far the quickest in a handshake.
fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)
}

impl Credentials {
    pub(crate) fn new() -> Result<Credentials, Box<dyn Error>> {
        let mut authority = CertificateParams::default();
        authority.distinguished_name.push(DnType::CommonName, "towtank authority");
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let authority = CertifiedIssuer::self_signed(authority, new_key()?)?;

        let mut server = CertificateParams::new(["127.0.0.1".into(), "localhost".into()])?;
        server.distinguished_name.push(DnType::CommonName, "towtank");
        server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        server.use_authority_key_identifier_extension = true;
        let key = new_key()?;
        let certificate = server.signed_by(&key, &authority)?;

        let mut secret = [0; 24];
        getrandom::fill(&mut secret)?;
        let token = format!("towtank-{}", base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(secret));
        let signer = new_key()?;
        let token_keys = TokenKeys::from_pem(&signer.serialize_pem(), &[signer.public_key_pem()])?;
        Ok(Credentials { authority, certificate, key, token, token_keys })
    }

    /// What signs the certificates that the cluster issues.
    pub(crate) fn signer(&self) -> Result<Arc<Authority>, Failure> {
        let authority = Authority::new(self.authority.der(), self.authority.key().serialized_der());
        authority.map(Arc::new).map_err(Failure::cannot("use the cluster's authority"))
    }

    /// A client certificate and its key, both in PEM.
    pub(super) fn of_administrator(&self, expiry: Time) -> Result<(String, String), rcgen::Error> {
        let mut client = CertificateParams::default();
        client.distinguished_name.push(DnType::CommonName, "admin");
        client.distinguished_name.push(DnType::OrganizationName, "system:masters");
        client.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        client.not_after = rcgen::date_time_ymd(1970, 1, 1) + (expiry - Time::default());
        let key = new_key()?;
        Ok((client.signed_by(&key, &self.authority)?.pem(), key.serialize_pem()))
    }

    /// `authorities` are those that vouch for clients.
    pub(crate) fn tls(&self, authorities: Vec<CertificateDer<'static>>) -> Result<Tls, Failure> {
        let key = self.key.serialize_der().try_into().map_err(Failure::cannot("use a key"))?;
        Tls::new(vec![self.certificate.der().clone()], key, authorities)
    }
}
