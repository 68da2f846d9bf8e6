//! TLS towards clients, and who a client's certificate says that it is.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::client::danger::HandshakeSignatureValid;
use tokio_rustls::rustls::crypto::{self, CryptoProvider};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use tokio_rustls::rustls::{
    DigitallySignedStruct, DistinguishedName, Error, RootCertStore, ServerConfig, SignatureScheme,
};
use towtank_apiserver::{Credential, User, UserInfo, format_str};
use x509_parser::certificate::Validity;
use x509_parser::parse_x509_certificate;

use crate::failure::Failure;

#[expect(deprecated, reason = "ring has no post-quantum key exchange, which loopback does not need")]
pub(super) static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(crypto::ring::default_provider()));

pub(super) const HTTP_2: &[u8] = b"h2";

pub(crate) struct Tls {
    pub(super) acceptor: TlsAcceptor,
    /// `None` if no authority vouches for clients.
    verifier: Option<Arc<dyn ClientCertVerifier>>,
}

/// What a connection has shown in its handshake.
pub(super) enum Peer {
    Unknown,
    Refused,
    Verified(User, Validity),
}

/// It takes any certificate whose key the client has, so that a bad one gets a 401 and not a broken connection.
#[derive(Debug)]
struct AnyCertificate;

pub(crate) fn certificates_in(path: &Path) -> Result<Vec<CertificateDer<'static>>, Failure> {
    let unreadable = Failure::cannot(format!("read {}", path.display()));
    let all: Vec<_> = CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(unreadable)?;
    if all.is_empty() { Err(Failure::Usage(format!("{} has no certificate in PEM", path.display()))) } else { Ok(all) }
}

impl Tls {
    /// `authorities` are those that vouch for clients.
    pub(crate) fn new(
        chain: Vec<CertificateDer<'static>>,
        key: PrivateKeyDer<'static>,
        authorities: Vec<CertificateDer<'static>>,
    ) -> Result<Tls, Failure> {
        let mut roots = RootCertStore::empty();
        authorities
            .into_iter()
            .try_for_each(|it| roots.add(it))
            .map_err(Failure::cannot("use the clients' authority"))?;
        let mut config = ServerConfig::builder_with_provider(PROVIDER.clone())
            .with_safe_default_protocol_versions()
            .and_then(|config| config.with_client_cert_verifier(Arc::new(AnyCertificate)).with_single_cert(chain, key))
            .map_err(Failure::cannot("use the server's certificate"))?;
        config.alpn_protocols = vec![HTTP_2.into(), b"http/1.1".into()];
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), PROVIDER.clone()).build().ok();
        Ok(Tls { acceptor: Arc::new(config).into(), verifier })
    }

    pub(super) fn identify(&self, chain: &[CertificateDer]) -> Peer {
        let Some((verifier, (own, intermediates))) = self.verifier.as_ref().zip(chain.split_first()) else {
            return Peer::Unknown;
        };
        let verified = verifier.verify_client_cert(own, intermediates, UnixTime::now());
        verified.ok().and_then(|_| subject_of(own)).unwrap_or(Peer::Refused)
    }
}

/// The common name is the user's, and each organization is a group.
fn subject_of(der: &CertificateDer) -> Option<Peer> {
    let (_, certificate) = parse_x509_certificate(der).ok()?;
    let subject = certificate.subject();
    let name = subject.iter_common_name().last()?.as_str().ok().filter(|name| !name.is_empty())?;
    let mut user = UserInfo::new(name, subject.iter_organization().filter_map(|group| group.as_str().ok()));
    let digest = ring::digest::digest(&ring::digest::SHA256, der);
    let digest: String = digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    user.extra.insert("authentication.kubernetes.io/credential-id".into(), vec![format_str!("X509SHA256={digest}")]);
    Some(Peer::Verified(user.into(), certificate.validity().clone()))
}

impl Peer {
    /// A good certificate goes before a token, and a bad one counts only without a token.
    pub(super) fn credential(&self, token: Option<&str>) -> Credential {
        match (self, token) {
            // A connection can outlast its certificate.
            (Peer::Verified(user, validity), _) if validity.is_valid() => Credential::Verified(user.clone()),
            (_, Some(token)) => Credential::Token(token.into()),
            (Peer::Unknown, None) => Credential::None,
            (_, None) => Credential::Refused,
        }
    }
}

impl ClientCertVerifier for AnyCertificate {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &PROVIDER.signature_verification_algorithms)
    }

    /// Only the key is read here, so that a certificate of an old version gets its 401 too.
    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let (_, certificate) = parse_x509_certificate(certificate).map_err(|why| Error::General(why.to_string()))?;
        let key = certificate.public_key().raw.into();
        crypto::verify_tls13_signature_with_raw_key(
            message,
            &key,
            signature,
            &PROVIDER.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}
