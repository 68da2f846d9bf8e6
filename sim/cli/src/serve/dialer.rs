//! The server's calls to webhooks, and the scheduler's to extenders. Nothing but loopback is dialled, no
//! name is looked up, and no redirect is followed.

use std::error::Error;
use std::net::{Ipv4Addr, SocketAddr};
use std::str::FromStr;
use std::sync::Arc;

use base64::Engine;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Bytes;
use hyper::header::{ACCEPT, CONTENT_TYPE, HOST, USER_AGENT};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use tokio_rustls::rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{
    self, CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme, crypto,
};
use towtank_apiserver::{Answer, CallOut, Destination, Str};
use x509_parser::parse_x509_certificate;

use super::tls::PROVIDER;

/// The answer to a conversion has a whole list.
const MOST_ANSWER_BYTES: usize = 256 << 20;

/// Where the webhooks of a Service are.
#[derive(Clone)]
pub(crate) struct ServiceAddress {
    /// The Service, as one of [`Destination::targets`].
    pub(crate) target: Str,
    address: SocketAddr,
}

/// The certificates of a `caBundle`. Without one, any certificate will do.
#[derive(Debug)]
struct Bundle(Option<Vec<CertificateDer<'static>>>);

impl FromStr for ServiceAddress {
    type Err = String;

    fn from_str(text: &str) -> Result<ServiceAddress, String> {
        let form = || "expected a Service and an address, such as shop/webhooks=127.0.0.1:9443".to_owned();
        let (target, address) = text.split_once('=').ok_or_else(form)?;
        let (service, port) = target.split_once(':').unwrap_or((target, "443"));
        if !matches!(Vec::from_iter(service.split('/'))[..], [namespace, name] if !namespace.is_empty() && !name.is_empty())
            || port.parse::<u16>().is_err()
        {
            return Err(form());
        }
        let address: SocketAddr = address.replacen("localhost:", "127.0.0.1:", 1).parse().map_err(|_| form())?;
        if !address.ip().is_loopback() {
            return Err(format!("{} is not on loopback, and towtank dials nothing else", address.ip()));
        }
        Ok(ServiceAddress { target: target.into(), address })
    }
}

pub(super) async fn post(call_out: &CallOut, services: &[ServiceAddress]) -> Answer {
    let CallOut { webhook, destination, ca_bundle, .. } = call_out;
    let mapped = destination.targets(webhook).find_map(|target| services.iter().find(|it| it.target == target));
    let addresses = mapped.map_or_else(|| destination.loopback_addresses(), |service| vec![service.address]);
    post_to(call_out, &addresses, ca_bundle.as_deref()).await
}

/// For an operator that towtank has started. No manifest can have a `caBundle` for the certificate that it was given.
pub(crate) async fn post_to_own(call_out: &CallOut, port: u16) -> Answer {
    post_to(call_out, &[(Ipv4Addr::LOCALHOST, port).into()], None).await
}

async fn post_to(call_out: &CallOut, addresses: &[SocketAddr], ca_bundle: Option<&str>) -> Answer {
    let answered = tokio::time::timeout(call_out.timeout, exchange(call_out, addresses, ca_bundle)).await;
    answered.or(Err("context deadline exceeded"))?.map_err(|why| why.to_string())
}

async fn exchange(
    call_out: &CallOut,
    addresses: &[SocketAddr],
    ca_bundle: Option<&str>,
) -> Result<Response<Vec<u8>>, Box<dyn Error + Send + Sync>> {
    let CallOut { destination: Destination { host, is_plain, .. }, .. } = call_out;
    let socket = TcpStream::connect(addresses).await.map_err(|why| {
        // Tests look for Go's words.
        let address = addresses.first().map(ToString::to_string).unwrap_or_default();
        format!("dial tcp {address}: connect: {}", why.kind())
    })?;
    socket.set_nodelay(true)?;
    if *is_plain {
        return send(call_out, socket).await;
    }
    let pem = ca_bundle.map(|it| base64::engine::general_purpose::STANDARD.decode(it)).transpose()?;
    let bundle = Bundle(pem.map(|pem| CertificateDer::pem_slice_iter(&pem).collect()).transpose()?);
    let config = ClientConfig::builder_with_provider(PROVIDER.clone()).with_safe_default_protocol_versions()?;
    let config = config.dangerous().with_custom_certificate_verifier(Arc::new(bundle)).with_no_client_auth();
    let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned())?;
    let stream =
        TlsConnector::from(Arc::new(config)).connect(name, socket).await.map_err(|why| format!("tls: {why}"))?;
    send(call_out, stream).await
}

async fn send(
    CallOut { destination: Destination { host, port, path, .. }, review, .. }: &CallOut,
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> Result<Response<Vec<u8>>, Box<dyn Error + Send + Sync>> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let request = Request::post(path.as_str())
        .header(ACCEPT, "application/json, */*")
        .header(CONTENT_TYPE, "application/json")
        .header(HOST, format!("{host}:{port}"))
        .header(USER_AGENT, "kube-apiserver-admission")
        .body(Full::new(Bytes::from(review.to_string())))?;
    let (head, body) = sender.send_request(request).await?.into_parts();
    Ok(Response::from_parts(head, Limited::new(body, MOST_ANSWER_BYTES).collect().await?.to_bytes().into()))
}

impl ServerCertVerifier for Bundle {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(bundle) = &self.0 else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(own)?;
        // Go trusts a certificate that is in the bundle itself, whoever has signed it, and envtest relies on that.
        if !bundle.contains(own) {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(bundle.iter().cloned());
            let algorithms = PROVIDER.signature_verification_algorithms.all;
            verify_server_cert_signed_by_trust_anchor(&parsed, &roots, intermediates, now, algorithms)?;
        } else if !parse_x509_certificate(own).is_ok_and(|(_, it)| it.validity().is_valid()) {
            return Err(CertificateError::Expired.into());
        }
        verify_server_name(&parsed, name).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &PROVIDER.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &PROVIDER.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}
