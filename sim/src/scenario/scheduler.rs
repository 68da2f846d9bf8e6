//! A KubeSchedulerConfiguration. Of all that it can say, the built-in scheduler heeds the extenders.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use towtank_apiserver::{Set, Str, names};
use towtank_controllers::Extender;

use super::format::Span;
use super::to_plan::require;
use crate::error::Error;
use crate::input::{Node, Reader};
use crate::plan::SchedulerConfig;

const API_VERSION: &str = "kubescheduler.config.k8s.io/v1";
const KIND: &str = "KubeSchedulerConfiguration";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[expect(dead_code, reason = "what is ignored is about the process, and changes no decision")]
struct Configuration {
    api_version: Option<String>,
    kind: Option<String>,
    #[serde(default)]
    extenders: Vec<WrittenExtender>,
    #[serde(default)]
    profiles: Vec<Profile>,
    client_connection: Option<IgnoredAny>,
    delay_cache_until_active: Option<IgnoredAny>,
    enable_contention_profiling: Option<IgnoredAny>,
    enable_profiling: Option<IgnoredAny>,
    leader_election: Option<IgnoredAny>,
    parallelism: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Profile {
    scheduler_name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct WrittenExtender {
    url_prefix: String,
    filter_verb: String,
    prioritize_verb: String,
    preempt_verb: String,
    bind_verb: String,
    weight: i64,
    http_timeout: Option<Span>,
    #[serde(rename = "enableHTTPS")]
    enable_https: bool,
    tls_config: TlsConfig,
    node_cache_capable: bool,
    managed_resources: Vec<ManagedResource>,
    ignorable: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct TlsConfig {
    insecure: bool,
    ca_data: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct ManagedResource {
    name: String,
    #[serde(default)]
    ignored_by_scheduler: bool,
}

/// The one document of a file.
pub(super) fn document_at(path: &Path, reader: &mut Reader) -> Result<Node, Error> {
    let only = <[Node; 1]>::try_from(reader.read(path)?);
    only.map(|[only]| only).map_err(|_| Error::new(format!("{} must hold one {KIND}", path.display())))
}

pub(crate) fn read_scheduler_config(path: &Path) -> Result<Arc<SchedulerConfig>, Error> {
    to_plan(&document_at(path, &mut Reader::new())?)
}

pub(super) fn to_plan(node: &Node) -> Result<Arc<SchedulerConfig>, Error> {
    let unsupported = ["percentageOfNodesToScore", "podInitialBackoffSeconds", "podMaxBackoffSeconds"];
    let of_profiles = node.get("profiles").into_iter().flat_map(Node::items).flat_map(Node::entries);
    let mut keys = node.entries().iter().chain(of_profiles).map(|(key, _)| key);
    if let Some(key) =
        keys.find(|it| unsupported.contains(&it.text()) || ["plugins", "pluginConfig"].contains(&it.text()))
    {
        return Err(key
            .error(format!("`{}` is not supported", key.text()))
            .help("the scheduler heeds only `extenders`"));
    }
    let written: Configuration = node.deserialize()?;
    for (key, given, wanted) in [("apiVersion", &written.api_version, API_VERSION), ("kind", &written.kind, KIND)] {
        if given.as_ref().is_some_and(|it| it != wanted) {
            return Err(node.nearest(key).error(format!("`{key}` must be {wanted}")));
        }
    }
    let list = node.nearest("extenders");
    let each =
        written.extenders.iter().zip(list.items()).map(|(it, node)| it.to_plan().map_err(|why| why.within(node)));
    let extenders: Vec<_> = each.collect::<Result<_, _>>()?;
    let mut managed = Set::default();
    if extenders.iter().filter(|it| !it.bind_verb.is_empty()).count() > 1 {
        return Err(list.error("only one extender can implement bind"));
    } else if let Some(name) = extenders.iter().flat_map(|it| &it.managed_resources).find(|it| !managed.insert(*it)) {
        return Err(list.error(format!("{name} is managed twice")));
    }
    let name_of = |it: &Profile| Str::from(it.scheduler_name.as_deref().unwrap_or("default-scheduler"));
    if written.profiles.iter().any(|it| name_of(it) != "default-scheduler") {
        return Err(node.nearest("profiles").error("a profile other than `default-scheduler` is not supported"));
    }
    Ok(Arc::new(SchedulerConfig { written: node.to_json(), extenders }))
}

impl WrittenExtender {
    fn to_plan(&self) -> Result<Extender, Error> {
        let is_url =
            ["http://", "https://"].iter().any(|it| self.url_prefix.strip_prefix(it).is_some_and(|it| !it.is_empty()));
        require(is_url, "`urlPrefix` must begin with http:// or https://").map_err(|error| error.about("urlPrefix"))?;
        require(
            self.prioritize_verb.is_empty() || self.weight > 0,
            "with a `prioritizeVerb`, `weight` must be positive",
        )?;
        if let Some(ManagedResource { name, .. }) =
            self.managed_resources.iter().find(|it| !names::is_extended(&it.name))
        {
            return Err(Error::new(format!("`{name}` is no extended resource, such as example.com/gpu")).about(name));
        }
        let resources = |is_wanted: fn(&&ManagedResource) -> bool| {
            self.managed_resources.iter().filter(is_wanted).map(|it| Str::from(it.name.as_str())).collect()
        };
        let TlsConfig { insecure, ca_data } = &self.tls_config;
        let trusts_any = *insecure || self.enable_https && ca_data.is_empty();
        Ok(Extender {
            url_prefix: self.url_prefix.as_str().into(),
            filter_verb: self.filter_verb.as_str().into(),
            prioritize_verb: self.prioritize_verb.as_str().into(),
            preempt_verb: self.preempt_verb.as_str().into(),
            bind_verb: self.bind_verb.as_str().into(),
            weight: self.weight,
            timeout: self.http_timeout.map(|it| it.0).filter(|it| !it.is_zero()).unwrap_or(DEFAULT_TIMEOUT),
            ca_bundle: (!trusts_any).then(|| ca_data.as_str().into()),
            has_node_cache: self.node_cache_capable,
            managed_resources: resources(|_| true),
            ignored_resources: resources(|it| it.ignored_by_scheduler),
            is_ignorable: self.ignorable,
        })
    }
}
