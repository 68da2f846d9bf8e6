//! Where `towtank serve` calls webhooks, and where it does not. The parity suite has what their answers do.

use std::sync::Arc;

use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::PostParams;
use serde_json::{Value, from_value, json};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;

use crate::serve::client_of_server;
use crate::towtank;

/// It denies everything, and at `/moved` redirects to where it does.
async fn answer(request: Request<Incoming>) -> hyper::http::Result<Response<Full<Bytes>>> {
    if request.uri().path() == "/moved" {
        return Response::builder().status(307).header("location", "/").body(Full::default());
    }
    let mut review: Value = serde_json::from_slice(&request.into_body().collect().await.unwrap().to_bytes()).unwrap();
    review["response"] = json!({"uid": review["request"]["uid"], "allowed": false});
    Ok(Response::new(review.to_string().into()))
}

/// Returns its port and its certificate.
async fn start_webhook() -> (u16, String) {
    let own = rcgen::generate_simple_self_signed(["guard.shop.svc".into(), "localhost".into()]).unwrap();
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, which loopback does not need")]
    let provider = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
    let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let config = config.with_no_client_auth();
    let tls = TlsAcceptor::from(Arc::new(
        config.with_single_cert(vec![own.cert.der().clone()], own.signing_key.into()).unwrap(),
    ));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            if let Ok(stream) = tls.accept(socket).await {
                tokio::spawn(
                    hyper::server::conn::http1::Builder::new()
                        .serve_connection(TokioIo::new(stream), service_fn(answer)),
                );
            }
        }
    });
    (port, own.cert.pem())
}

/// Why a write is refused under a webhook that is configured so, if it is.
async fn refusal(flags: &[&str], mut client_config: Value, certificate: &str) -> Option<String> {
    let (_server, client) = client_of_server(flags).await;
    client_config["caBundle"] = json!(ByteString(certificate.into()));
    let configuration = json!({"metadata": {"name": "guard"}, "webhooks": [{
        "name": "guard.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"], "clientConfig": client_config,
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]}],
    }]});
    let configuration: ValidatingWebhookConfiguration = from_value(configuration).unwrap();
    Api::all(client.clone()).create(&PostParams::default(), &configuration).await.unwrap();
    let secret: Secret = from_value(json!({"metadata": {"name": "key"}})).unwrap();
    Api::default_namespaced(client).create(&PostParams::default(), &secret).await.err().map(|error| error.to_string())
}

#[tokio::test]
async fn a_webhook_is_called_only_on_loopback_or_where_a_flag_says() {
    let (port, certificate) = start_webhook().await;
    let mapped = |service: &str| format!("--webhook-service=shop/{service}=127.0.0.1:{port}");
    let service = |name: &str| json!({"service": {"namespace": "shop", "name": name}});
    let url = |path: &str| json!({"url": format!("https://localhost:{port}{path}")});
    let cases = [
        (mapped("guard"), service("guard"), Some("denied the request")),
        (mapped("guard:443"), service("guard"), Some("denied the request")),
        (mapped("guard:8443"), service("guard"), None),
        (mapped("guard"), service("other"), None),
        (mapped("other"), service("other"), Some("not valid for name")),
        (mapped("guard"), url("/"), Some("denied the request")),
        (mapped("guard"), url("/moved"), Some("307")),
        (mapped("guard"), json!({"url": format!("https://guard.invalid:{port}")}), None),
        ("--admission=warn".into(), url("/"), None),
    ];
    for (flag, client_config, wanted) in cases {
        let found = refusal(&[&flag], client_config.clone(), &certificate).await;
        let is_right = wanted.map_or(found.is_none(), |wanted| found.as_ref().is_some_and(|it| it.contains(wanted)));
        assert!(is_right, "{flag} {client_config}: {found:?}");
    }
}

#[test]
fn a_service_cannot_be_mapped_beyond_loopback() {
    for (mapping, why) in
        [("shop/guard=192.0.2.1:443", "not on loopback"), ("guard=127.0.0.1:1", "such as shop/webhooks")]
    {
        let folder = tempfile::tempdir().unwrap();
        let output = towtank(&folder, &["serve", "--webhook-service", mapping]);
        assert!(output.code == 2 && output.err.contains(why), "{}", output.err);
    }
}
