//! Webhooks and scheduler extenders as the host sees them: what it is asked to carry, and what it brings back.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use http::Uri;

use crate::http::Response;
use crate::{Json, Key, Kind, Str, format_str};

/// A review that is to be posted to a webhook.
#[derive(Clone, Debug)]
pub struct CallOut {
    /// The name of an admission webhook or of the definition that a conversion webhook is for, or an extender's
    /// `urlPrefix`.
    pub webhook: Str,
    pub destination: Destination,
    /// In base64, the authorities that are trusted to vouch for it. `None` if any certificate will do.
    pub ca_bundle: Option<Str>,
    pub timeout: Duration,
    /// Of the objects that it is about.
    pub kind: Kind,
    pub review: Json,
}

/// A webhook's response, or why there is none.
pub type Answer = Result<Response, String>;

/// Where a `clientConfig` says that a webhook is.
#[derive(Clone, Debug, Default)]
pub struct Destination {
    pub service: Option<Key>,
    /// The name that its certificate must have.
    pub host: Str,
    pub port: u16,
    /// With any query.
    pub path: Str,
    /// Whether it speaks HTTP without TLS, as only an extender may.
    pub is_plain: bool,
}

impl Destination {
    /// A URL that cannot be read leads nowhere.
    pub(crate) fn of(client_config: &Json) -> Destination {
        let service = &client_config["service"];
        if service.is_set() {
            let key = Key::new(service["namespace"].to_str(), service["name"].to_str());
            return Destination {
                host: format_str!("{}.{}.svc", key.name, key.namespace),
                service: Some(key),
                port: service["port"].int() as u16,
                path: cleaned(service["path"].str()),
                is_plain: false,
            };
        }
        Destination { service: None, ..Destination::at(client_config["url"].str()) }
    }

    /// A host such as `extender.kube-system.svc` stands for its Service.
    pub fn at(url: &str) -> Destination {
        let url: Uri = url.parse().unwrap_or_default();
        let host = url.host().unwrap_or_default();
        let service = match Vec::from_iter(host.split('.'))[..] {
            [name, namespace] | [name, namespace, "svc", ..] => Some(Key::new(namespace, name)),
            _ => None,
        };
        let is_plain = url.scheme_str() == Some("http");
        let port = url.port_u16().unwrap_or(if is_plain { 80 } else { 443 });
        Destination { service, host: host.into(), port, path: cleaned(url.path()), is_plain }
    }

    pub fn scheme(&self) -> &'static str {
        if self.is_plain { "http" } else { "https" }
    }

    /// The names by which a host may know the webhook, the most exact first: its own, `namespace/service:port`, and
    /// `namespace/service`.
    pub fn targets(&self, webhook: &Str) -> impl Iterator<Item = Str> {
        let of_service = |Key { namespace, name }: &Key| {
            [format_str!("{namespace}/{name}:{}", self.port), format_str!("{namespace}/{name}")]
        };
        [webhook.clone()].into_iter().chain(self.service.iter().flat_map(of_service))
    }

    /// Where it is, if that is on loopback. No name is looked up, as that could lead anywhere.
    pub fn loopback_addresses(&self) -> Vec<SocketAddr> {
        let addresses = match self.host.as_str() {
            "localhost" => vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()],
            host => host.trim_matches(['[', ']']).parse().into_iter().filter(IpAddr::is_loopback).collect(),
        };
        addresses.into_iter().map(|address| SocketAddr::new(address, self.port)).collect()
    }
}

/// envtest writes URLs with two slashes, which a Go server would answer with a redirect.
fn cleaned(path: &str) -> Str {
    format_str!("/{}", Vec::from_iter(path.split('/').filter(|segment| !segment.is_empty())).join("/"))
}

impl CallOut {
    pub(crate) fn new(webhook: Str, client_config: &Json, timeout: Duration, kind: Kind, review: Json) -> CallOut {
        let mut destination = Destination::of(client_config);
        destination.path = format_str!("{}?timeout={}s", destination.path, timeout.as_secs());
        CallOut { webhook, destination, ca_bundle: Some(client_config["caBundle"].to_str()), timeout, kind, review }
    }

    pub fn url(&self) -> String {
        let Destination { host, port, path, .. } = &self.destination;
        format!("{}://{host}:{port}{path}", self.destination.scheme())
    }
}
