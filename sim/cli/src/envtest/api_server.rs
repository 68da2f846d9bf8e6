//! What envtest starts as kube-apiserver: a served cluster, set up by that program's flags.

use std::env;
use std::net::{IpAddr, Ipv4Addr};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use towtank_apiserver::http::GIT_VERSION;
use towtank_apiserver::pki::Authority;
use towtank_apiserver::{Config, Enforcement, Plugin, Plugins, Str, TokenKeys, parse_duration};

use super::flags::{Flags, refusal};
use super::{etcd, orphaned, versions};
use crate::failure::{Failure, print};
use crate::recordings::Recordings;
use crate::serve::{Cluster, Credentials, Listener, ServiceAddress, Tls, certificates_in, runtime};

/// The flags that change nothing that a test could see here. One that ends in a dash stands for all that begin so.
const HARMLESS: &[&str] = &[
    "advertise-address",
    "contention-profiling",
    "default-watch-cache-size",
    "delete-collection-workers",
    "enable-priority-and-fairness",
    "endpoint-reconciler-type",
    "etcd-",
    "external-hostname",
    "http2-max-streams-per-connection",
    "kubelet-",
    "log-",
    "logging-format",
    "logtostderr",
    "max-mutating-requests-inflight",
    "max-requests-inflight",
    "permit-address-sharing",
    "profiling",
    "shutdown-",
    "storage-backend",
    "storage-media-type",
    "v",
    "vmodule",
    "watch-cache",
    "watch-cache-sizes",
];
/// Kubernetes has these on by default, so that to ask for them changes nothing. What they guard is not simulated.
const IDLE_PLUGINS: [&str; 3] = ["ClusterTrustBundleAttest", "MutatingAdmissionPolicy", "PodTopologyLabels"];

pub(super) fn run(arguments: Vec<String>) -> Result<(), Failure> {
    let flags = &mut Flags::parse(arguments)?;
    if flags.asks_for_help() {
        return print("towtank stands in for kube-apiserver here. See `towtank envtest --help`.\n".into());
    } else if !flags.all("version").is_empty() {
        return print(format!("Kubernetes {GIT_VERSION}\n"));
    }
    versions::check_variable()?;
    versions::check_flags(flags)?;
    let services = webhook_services()?;
    let server = Config { webhook_targets: services.iter().map(|it| it.target.clone()).collect(), ..config(flags)? };
    let ip = flags.read("bind-address", loopback)?.unwrap_or(Ipv4Addr::LOCALHOST.into());
    let port: u16 = flags.last("secure-port")?.unwrap_or(6443);
    let stores = flags.list("etcd-servers");
    let files = TlsFiles::of(flags)?;
    flags.finish(is_harmless)?;
    // The port tells apart the environments of one suite.
    let output = |name| variable(name).map(|path| PathBuf::from(path.replace("{port}", &port.to_string())));
    let recordings = Recordings { trace: output("TOWTANK_TRACE"), html: output("TOWTANK_HTML") };
    // It signs what the cluster issues, as a controller manager's key would.
    let own = Credentials::new().map_err(Failure::cannot("make an authority"))?;
    let tls = files.read(own.authority.der().clone())?;
    let listener = Listener { address: (ip, port).into(), tls, services, recordings, rbac: output("TOWTANK_RBAC") };
    let cluster = cluster(server, read(&files.certificate)?, own.signer()?)?;
    runtime()?.block_on(async {
        let end = orphaned();
        if let Some(url) = stores.first()
            && etcd::has_had_a_server(url).await
        {
            let why =
                "towtank keeps its objects in memory, so a server cannot share them with another or get them back";
            return Err(refusal("etcd-servers", url, why));
        }
        listener.serve(cluster, |_| Ok(()), end).await
    })
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn webhook_services() -> Result<Vec<ServiceAddress>, Failure> {
    let list = variable("TOWTANK_WEBHOOK_SERVICES").unwrap_or_default();
    let each = list.split_terminator(',').map(|it| it.trim().parse());
    each.collect::<Result<_, String>>().map_err(Failure::cannot("read TOWTANK_WEBHOOK_SERVICES"))
}

fn read(path: &Path) -> Result<String, Failure> {
    std::fs::read_to_string(path).map_err(Failure::cannot(format!("read {}", path.display())))
}

fn cluster(server: Config, root_certificate: String, authority: Arc<Authority>) -> Result<Cluster, Failure> {
    let nodes = variable("TOWTANK_NODES")
        .map_or(Ok(0), |it| it.parse().map_err(Failure::cannot(format!("read TOWTANK_NODES={it}"))))?;
    let controllers = variable("TOWTANK_CONTROLLERS").unwrap_or_else(|| "none".into());
    let controllers = controllers.split(',').map(|name| name.trim().into()).collect();
    Ok(Cluster {
        nodes,
        controllers,
        bugs: Vec::new(),
        storage: false,
        metrics: false,
        server,
        root_certificate,
        authority,
        scheduler_config: None,
    })
}

fn is_harmless(name: &str, value: &str) -> bool {
    matches!(
        (name, value),
        ("allow-privileged", "true") | ("insecure-port", "0") | ("enable-garbage-collector", "true")
    ) || HARMLESS.iter().any(|known| name == *known || known.ends_with('-') && name.starts_with(known))
}

/// To listen everywhere is to listen on loopback too, which is all that a suite needs.
fn loopback(text: &str) -> Result<IpAddr, String> {
    match text.parse::<IpAddr>().map_err(|why| why.to_string())? {
        address if address.is_unspecified() => Ok(Ipv4Addr::LOCALHOST.into()),
        address if address.is_loopback() => Ok(address),
        _ => Err("towtank listens on loopback only".into()),
    }
}

fn config(flags: &mut Flags) -> Result<Config, Failure> {
    let defaults = Config::default();
    let modes = flags.list("authorization-mode");
    if let Some(mode) = modes.iter().find(|mode| !["AlwaysAllow", "RBAC"].contains(&mode.as_str())) {
        return Err(refusal("authorization-mode", mode, "towtank has RBAC and AlwaysAllow"));
    }
    let allows_all = modes.is_empty() || modes.iter().any(|mode| mode == "AlwaysAllow");
    let duration = |text: &str| parse_duration(text).ok_or("expected a duration such as 24h".into());
    Ok(Config {
        admission: Enforcement::Enforce,
        plugins: plugins(flags)?,
        allows_all,
        // Kubernetes lets nobody in without a name where everybody may do everything.
        has_anonymous_user: flags.last("anonymous-auth")?.unwrap_or(true) && !allows_all,
        dials_loopback: true,
        has_bootstrap_tokens: flags.last("enable-bootstrap-token-auth")?.unwrap_or(false),
        token_keys: token_keys(flags)?,
        token_issuer: flags
            .last::<String>("service-account-issuer")?
            .map_or(defaults.token_issuer.clone(), |it| it.as_str().into()),
        token_audiences: flags.list("api-audiences").iter().map(|it| Str::from(it.as_str())).collect(),
        longest_token: flags.read("service-account-max-token-expiration", duration)?,
        service_network: flags.read("service-cluster-ip-range", network)?.unwrap_or((Ipv4Addr::new(10, 0, 0, 0), 24)),
        node_ports: flags.read("service-node-port-range", ports)?.unwrap_or(defaults.node_ports.clone()),
        taints_ready_nodes: true,
        ..defaults
    })
}

fn plugins(flags: &mut Flags) -> Result<Plugins, Failure> {
    let mut plugins = Plugins::default();
    for name in flags.list("enable-admission-plugins").iter().filter(|name| !IDLE_PLUGINS.contains(&name.as_str())) {
        let lacking = || refusal("enable-admission-plugins", name, "towtank does not have this plugin");
        plugins = plugins.with(Plugin::named(name).ok_or_else(lacking)?, true);
    }
    // One that there is not is off already.
    let disabled = flags.list("disable-admission-plugins");
    Ok(disabled.iter().filter_map(|name| Plugin::named(name)).fold(plugins, |all, plugin| all.with(plugin, false)))
}

fn token_keys(flags: &mut Flags) -> Result<TokenKeys, Failure> {
    const FLAG: &str = "service-account-signing-key-file";
    let signing: PathBuf = flags.last(FLAG)?.ok_or_else(|| Failure::Usage(format!("--{FLAG} is missing")))?;
    // The flag takes private keys too.
    let public = |pem: String| rcgen::KeyPair::from_pem(&pem).map_or(pem, |key| key.public_key_pem());
    let verifying = flags.all("service-account-key-file");
    let verifying = verifying.iter().map(|path| read(path.as_ref()).map(public)).collect::<Result<Vec<_>, _>>()?;
    TokenKeys::from_pem(&read(&signing)?, &verifying).map_err(Failure::cannot("use the keys of --service-account-*"))
}

fn network(text: &str) -> Result<(Ipv4Addr, u32), String> {
    let parts = text
        .split_once('/')
        .and_then(|(address, bits)| Some((address.parse::<Ipv4Addr>().ok()?, bits.parse::<u32>().ok()?)));
    let (address, bits) =
        parts.filter(|(_, bits)| (8..=29).contains(bits)).ok_or("towtank takes one IPv4 range, of /8 to /29")?;
    Ok((Ipv4Addr::from_bits(address.to_bits() & !(u32::MAX >> bits)), bits))
}

fn ports(text: &str) -> Result<RangeInclusive<u16>, String> {
    let range = text.split_once('-').and_then(|(first, last)| Some(first.parse().ok()?..=last.parse().ok()?));
    range.filter(|range| !range.is_empty() && *range.start() > 0).ok_or("expected a range such as 30000-32767".into())
}

struct TlsFiles {
    certificate: PathBuf,
    key: PathBuf,
    client_authority: Option<PathBuf>,
}

impl TlsFiles {
    fn of(flags: &mut Flags) -> Result<TlsFiles, Failure> {
        let folder: PathBuf = flags.last("cert-dir")?.unwrap_or_default();
        Ok(TlsFiles {
            certificate: flags.last("tls-cert-file")?.unwrap_or_else(|| folder.join("apiserver.crt")),
            key: flags.last("tls-private-key-file")?.unwrap_or_else(|| folder.join("apiserver.key")),
            client_authority: flags.last("client-ca-file")?,
        })
    }

    /// As in Kubernetes, no certificate counts unless there is a file of authorities.
    fn read(&self, signer: CertificateDer<'static>) -> Result<Tls, Failure> {
        let key =
            PrivateKeyDer::from_pem_file(&self.key).map_err(Failure::cannot(format!("read {}", self.key.display())))?;
        let authorities =
            self.client_authority.as_deref().map(certificates_in).transpose()?.map(|it| [it, vec![signer]].concat());
        Tls::new(certificates_in(&self.certificate)?, key, authorities.unwrap_or_default())
    }
}
