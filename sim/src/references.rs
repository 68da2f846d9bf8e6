//! The ConfigMaps and Secrets that pods need, the pods that Services need, and who would make those that are not there.

use std::cell::OnceCell;
use std::sync::Arc;

use towtank_apiserver::api::{PodSpec, PodTemplate};
use towtank_apiserver::{Json, Key, Kind, Map, Object, Permission, Server, Set, Str, Table, UserInfo, format_str};

/// The kinds that make pods from a template.
pub(crate) const WORKLOADS: [Kind; 7] = [
    Kind::CRON_JOB,
    Kind::DAEMON_SET,
    Kind::DEPLOYMENT,
    Kind::JOB,
    Kind::REPLICA_SET,
    Kind::REPLICATION_CONTROLLER,
    Kind::STATEFUL_SET,
];

/// One that a pod cannot start without.
pub(crate) struct Need<'a> {
    pub(crate) kind: Kind,
    pub(crate) key: Key,
    pub(crate) is_volume: bool,
    reference: &'a Json,
}

/// Who would make what is not there, in one state of the store. What many questions share is worked out once.
pub(crate) struct Makers<'a> {
    server: &'a Server,
    roles: OnceCell<Roles>,
    /// By the kind, and the key of a stored object or else only its namespace: the Jobs, and whatever may write it.
    suspects: Table<(Kind, Key), Vec<Suspect<'a>>>,
    /// By namespace, the keys of the labels that its pods have or would have.
    label_keys: Table<Str, Set<&'a Str>>,
    /// By namespace.
    backers: Table<Str, Option<String>>,
}

type Roles = Box<dyn Fn(&UserInfo, &Permission) -> bool>;

struct Suspect<'a> {
    source: &'a Arc<Object>,
    may_write: bool,
}

/// The template in a workload of this kind, or a pod itself.
pub(crate) fn template_in<'a>(kind: &str, body: &'a Json) -> PodTemplate<'a> {
    PodTemplate(match kind {
        "Pod" => body,
        "CronJob" => body.at("spec.jobTemplate.spec.template"),
        _ => body.at("spec.template"),
    })
}

/// The labels and the spec of a pod, or of those that a workload makes.
pub(crate) fn pattern_of(source: &Object) -> (&Map, PodSpec<'_>) {
    let template = template_in(source.kind.name, &source.body);
    (if source.kind == Kind::POD { &source.labels } else { template.labels() }, template.spec())
}

/// Those for volumes come first.
pub(crate) fn needs<'a>(spec: PodSpec<'a>, namespace: &'a str) -> impl Iterator<Item = Need<'a>> {
    let containers = move || spec.init_containers().chain(spec.containers());
    let is_mounted = move |volume: &Json| {
        containers().flat_map(|it| it.0["volumeMounts"].items()).any(|mount| mount["name"] == volume["name"])
    };
    // A kubelet leaves out a volume that no container mounts.
    let volumes = spec.volumes().filter(move |it| is_mounted(it.0));
    let volumes = volumes.flat_map(|it| [it.0].into_iter().chain(it.0["projected"]["sources"].items()));
    let variables = containers().flat_map(|container| {
        let single = container.0["env"].items().iter().map(|it| (&it["valueFrom"], "configMapKeyRef", "secretKeyRef"));
        single.chain(container.0["envFrom"].items().iter().map(|it| (it, "configMapRef", "secretRef")))
    });
    let holders = volumes.map(|it| (it, "configMap", "secret")).chain(variables);
    let each = holders.flat_map(|(holder, map, secret)| {
        [(Kind::CONFIG_MAP, &holder[map]), (Kind::SECRET, &holder[secret])].map(|it| (it, secret == "secret"))
    });
    each.filter(|((_, it), _)| it.is_set() && !it["optional"].is_true()).map(move |((kind, reference), is_volume)| {
        let name = reference["name"].as_str().unwrap_or(reference["secretName"].str());
        Need { kind, key: Key::new(namespace, name), is_volume, reference }
    })
}

impl Need<'_> {
    /// In what way it is not met by what is stored under its name.
    pub(crate) fn lack(&self, found: Option<&Arc<Object>>) -> Option<Str> {
        let Some(found) = found else { return Some(format_str!("there is no {} {}", self.kind, self.key)) };
        let entries = [self.reference].into_iter().chain(self.reference["items"].items());
        let is_absent = |entry: &&str| ["data", "binaryData"].iter().all(|field| found.body[*field][*entry].is_null());
        entries.filter_map(|it| it["key"].as_str()).find(is_absent).map(|it| format_str!("{found} has no key {it}"))
    }
}

impl<'a> Makers<'a> {
    pub(crate) fn of(server: &'a Server) -> Makers<'a> {
        let (roles, suspects, label_keys, backers) = Default::default();
        Makers { server, roles, suspects, label_keys, backers }
    }

    /// What would make or fill an object on a cluster, although no code of its runs here. It is not `needer`, which
    /// cannot start without it.
    pub(crate) fn maker_of(&mut self, kind: Kind, key: &Key, needer: &Key) -> Option<&'a Arc<Object>> {
        let server = self.server;
        let custom_kinds =
            server.kinds_in_use().filter(|it| kind == Kind::SECRET && server.registry().definition(*it).is_some());
        let mut resources = custom_kinds.flat_map(|it| server.peek_all(it, &key.namespace));
        resources.find(|it| orders(it, &key.name)).or_else(|| {
            let mut others = self.suspects_for(kind, key).iter().filter(|it| it.source.key != *needer);
            others.find(|it| it.may_write || is_job_for(it.source, key)).map(|it| it.source)
        })
    }

    fn suspects_for(&mut self, kind: Kind, key: &Key) -> &[Suspect<'a>] {
        let server = self.server;
        // To create is never allowed by name.
        let (verbs, key) = match server.peek(kind, key) {
            Some(_) => (&["update", "patch"][..], key.clone()),
            None => (&["create"][..], key.sibling("")),
        };
        self.suspects.entry((kind, key)).or_insert_with_key(|(_, key)| {
            let resource = if kind == Kind::SECRET { "secrets" } else { "configmaps" };
            let ways = Vec::from_iter(verbs.iter().map(|verb| Permission::new(verb, "", resource, key)));
            let suspect = |source: &'a Arc<Object>| {
                // Many a controller may write ConfigMaps only to elect a leader.
                let is_likely = kind == Kind::SECRET || [Kind::JOB, Kind::POD].contains(&source.kind);
                Suspect { source, may_write: is_likely && may_do_any(server, &self.roles, source, &ways) }
            };
            outermost_sources(server).map(suspect).filter(|it| it.may_write || it.source.kind == Kind::JOB).collect()
        })
    }

    /// What would make or label the pods of a Service that selects by a key which no pod here has. Where the key is in
    /// use, it is more likely that the value is misspelt.
    pub(crate) fn backer_of(&mut self, service: &Object) -> Option<String> {
        let (server, namespace) = (self.server, &service.key.namespace);
        let in_use = self
            .label_keys
            .entry(namespace.clone())
            .or_insert_with(|| sources_in(server, namespace).flat_map(|source| pattern_of(source).0.keys()).collect());
        service.body.at("spec.selector").map().keys().find(|key| !in_use.contains(key))?;
        if *namespace == "kube-system" {
            return Some("the cluster's own components".into());
        }
        let find = || {
            let ways = [
                ("create", "", "pods"),
                ("patch", "", "pods"),
                ("update", "", "pods"),
                ("create", "apps", "daemonsets"),
                ("create", "apps", "deployments"),
                ("create", "apps", "statefulsets"),
            ];
            let anything = service.key.sibling("");
            let ways = ways.map(|(verb, group, resource)| Permission::new(verb, group, resource, &anything));
            outermost_sources(server).find(|it| may_do_any(server, &self.roles, it, &ways)).map(ToString::to_string)
        };
        self.backers.entry(namespace.clone()).or_insert_with(find).clone()
    }
}

fn outermost_sources(server: &Server) -> impl Iterator<Item = &Arc<Object>> {
    sources_in(server, "").filter(|it| it.controller().is_none())
}

fn sources_in<'a>(server: &'a Server, namespace: &str) -> impl Iterator<Item = &'a Arc<Object>> {
    WORKLOADS.into_iter().chain([Kind::POD]).flat_map(move |kind| server.peek_all(kind, namespace))
}

/// Whether the account of its pods has any of these.
fn may_do_any(server: &Server, roles: &OnceCell<Roles>, source: &Object, permissions: &[Permission]) -> bool {
    let allows = roles.get_or_init(|| Box::new(server.stored_roles()));
    let account = pattern_of(source).1.0["serviceAccountName"].as_str();
    let user = UserInfo::of_account(&source.key.sibling(account.unwrap_or("default")));
    permissions.iter().any(|permission| allows(&user, permission))
}

/// Whether a custom resource asks for a Secret, as a Certificate, an ExternalSecret or a SealedSecret does.
fn orders(resource: &Object, name: &str) -> bool {
    let spec = &resource.body["spec"];
    let named = ["secretName", "target.name", "destination.name", "template.metadata.name"].map(|it| spec.at(it).str());
    let stands_for_one = resource.kind.name.ends_with("Secret") && named.iter().all(|it| it.is_empty());
    named.contains(&name) || stands_for_one && resource.key.name == name
}

/// Whether it is a Job that is given the name as an argument.
fn is_job_for(source: &Object, key: &Key) -> bool {
    let containers = pattern_of(source).1.containers();
    let arguments = containers.flat_map(|it| it.0["command"].items().iter().chain(it.0["args"].items()));
    let mut words = arguments.flat_map(|it| it.str().split(|it: char| !it.is_alphanumeric() && !"-.".contains(it)));
    source.kind == Kind::JOB && source.key.namespace == key.namespace && words.any(|word| key.name == word)
}
