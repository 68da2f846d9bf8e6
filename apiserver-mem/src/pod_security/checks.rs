//! What each level forbids in a pod, in the words and the order of Kubernetes' refusals.

use std::collections::BTreeSet;

use super::{Level, Standard};
use crate::{Json, Map};

const DEFAULT_CAPABILITIES: &str =
    "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT";
const SAFE_VOLUMES: &str = "configMap csi downwardAPI emptyDir ephemeral image persistentVolumeClaim projected secret";
/// Each with the minor version from which it is allowed.
const SAFE_SYSCTLS: [(u32, &str); 5] = [
    (0, "kernel.shm_rmid_forced net.ipv4.ip_local_port_range net.ipv4.ip_unprivileged_port_start"),
    (0, "net.ipv4.ping_group_range net.ipv4.tcp_syncookies"),
    (27, "net.ipv4.ip_local_reserved_ports"),
    (
        29,
        "net.ipv4.tcp_fin_timeout net.ipv4.tcp_keepalive_intvl net.ipv4.tcp_keepalive_probes net.ipv4.tcp_keepalive_time",
    ),
    (32, "net.ipv4.tcp_rmem net.ipv4.tcp_wmem"),
];
const SAFE_SELINUX_TYPES: [(u32, &str); 2] =
    [(0, "container_init_t container_kvm_t container_t"), (31, "container_engine_t")];
const HANDLERS: [&str; 5] =
    ["livenessProbe", "readinessProbe", "startupProbe", "lifecycle.postStart", "lifecycle.preStop"];

pub(crate) struct Breach {
    pub(crate) reason: &'static str,
    pub(crate) detail: String,
}

/// A pod under one standard.
struct Pod<'a> {
    annotations: &'a Map,
    spec: &'a Json,
    standard: Standard,
}

/// The parts of a pod that set something forbidden, and what they set.
#[derive(Default)]
struct Offenders {
    has_pod: bool,
    containers: Vec<String>,
    values: BTreeSet<String>,
}

pub(super) fn breaches(standard: Standard, annotations: &Map, spec: &Json) -> Vec<Breach> {
    let pod = Pod { annotations, spec, standard };
    // A check of the restricted level takes the place of the baseline's on the same matter.
    let is_restricted_since = |minor| standard.level == Level::Restricted && standard.minor >= minor;
    let for_linux =
        |minor| is_restricted_since(minor) && (standard.minor < 25 || spec["os"]["name"].str() != "windows");
    type Check = fn(&Pod) -> Option<Breach>;
    let checks: [(bool, Check); _] = [
        (true, |pod| pod.app_armor()),
        (!is_restricted_since(22), |pod| pod.added_capabilities()),
        (true, |pod| pod.host_namespaces()),
        (!is_restricted_since(0), |pod| pod.host_paths()),
        (true, |pod| pod.host_ports()),
        (standard.minor >= 34, |pod| pod.probe_hosts()),
        (true, |pod| pod.set_to_true("privileged", "privileged")),
        (true, |pod| pod.proc_mount()),
        (true, |pod| pod.se_linux()),
        (standard.minor < 19, |pod| pod.seccomp_annotations()),
        (standard.minor >= 19 && !is_restricted_since(19), |pod| pod.unconfined_seccomp()),
        (true, |pod| pod.sysctls()),
        (true, |pod| pod.set_to_true("hostProcess", "windowsOptions.hostProcess")),
        (for_linux(8), |pod| pod.privilege_escalation()),
        (for_linux(22), |pod| pod.all_capabilities()),
        (is_restricted_since(0), |pod| pod.volume_types()),
        (is_restricted_since(0), |pod| pod.non_root()),
        (is_restricted_since(23), |pod| pod.root_user()),
        (for_linux(19), |pod| pod.unconfined_seccomp().or_else(|| pod.no_seccomp())),
    ];
    checks.into_iter().filter(|(applies, _)| *applies).filter_map(|(_, check)| check(&pod)).collect()
}

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

fn joined<T: AsRef<str>>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.as_ref().to_owned()).collect::<Vec<_>>().join(separator)
}

/// Such as `containers "a", "b"`.
fn named<T: AsRef<str>>(noun: &str, items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>) -> String {
    let items = items.into_iter();
    format!("{noun}{} {}", if items.len() > 1 { "s" } else { "" }, joined(items, ", "))
}

/// The value in quotes, if it is set and not allowed.
fn unless(value: &Json, is_allowed: impl Fn(&str) -> bool) -> Vec<String> {
    Vec::from_iter((!value.is_zero() && !is_allowed(value.str())).then(|| value.to_string()))
}

/// For a check that has no value to show.
fn when(is_forbidden: bool) -> Vec<String> {
    Vec::from_iter(is_forbidden.then(String::new))
}

impl Offenders {
    fn who(&self) -> Vec<String> {
        let containers = (!self.containers.is_empty()).then(|| named("container", &self.containers));
        self.has_pod.then(|| "pod".into()).into_iter().chain(containers).collect()
    }

    fn values(&self) -> String {
        joined(&self.values, ", ")
    }

    /// Such as `use hostPorts 443, 80`.
    fn uses(&self, noun: &str) -> String {
        format!("{} {}", if self.containers.len() > 1 { "use" } else { "uses" }, named(noun, &self.values))
    }

    fn sentence(&self, predicate: &str) -> Option<String> {
        (!self.values.is_empty()).then(|| format!("{} {predicate}", self.who().join(" and ")))
    }

    fn breach(&self, reason: &'static str, predicate: &str) -> Option<Breach> {
        Some(Breach { reason, detail: self.sentence(predicate)? })
    }
}

impl Pod<'_> {
    fn containers(&self) -> impl Iterator<Item = &Json> {
        ["initContainers", "containers", "ephemeralContainers"].into_iter().flat_map(|list| self.spec[list].items())
    }

    fn in_containers(&self, forbidden: impl Fn(&Json) -> Vec<String>) -> Offenders {
        let mut offenders = Offenders::default();
        for container in self.containers() {
            let values = forbidden(container);
            offenders.containers.extend((!values.is_empty()).then(|| container["name"].to_string()));
            offenders.values.extend(values);
        }
        offenders
    }

    /// Looks at one field of the pod's security context and of each container's.
    fn in_contexts(&self, field: &str, forbidden: impl Fn(&Json) -> Vec<String>) -> Offenders {
        let mut offenders = self.in_containers(|container| forbidden(container["securityContext"].at(field)));
        let own = forbidden(self.spec["securityContext"].at(field));
        offenders.has_pod = !own.is_empty();
        offenders.values.extend(own);
        offenders
    }

    /// For a field that each container must have, unless the pod does.
    fn missing(&self, reason: &'static str, field: &str, wanted: &str) -> Option<Breach> {
        let is_unset = |part: &Json| part["securityContext"].at(field).is_null();
        let lacking = self.in_containers(|container| when(is_unset(container) && is_unset(self.spec)));
        Some(Breach {
            reason,
            detail: format!("pod or {}", lacking.sentence(&format!("must set securityContext.{field}{wanted}"))?),
        })
    }

    fn is_safe(&self, table: &[(u32, &str)], word: &str) -> bool {
        table.iter().any(|(since, words)| *since <= self.standard.minor && is_among(words, word))
    }

    fn annotated(&self, is_meant: impl Fn(&str) -> bool, allowed: &str) -> Vec<String> {
        let is_allowed = |value: &str| is_among(allowed, value) || value.starts_with("localhost/");
        let forbidden = self.annotations.iter().filter(|(key, value)| is_meant(key) && !is_allowed(value.str()));
        forbidden.map(|(key, value)| format!("{key}={value}")).collect()
    }

    fn set_to_true(&self, reason: &'static str, field: &str) -> Option<Breach> {
        self.in_contexts(field, |it| when(it.is_true()))
            .breach(reason, &format!("must not set securityContext.{field}=true"))
    }

    fn app_armor(&self) -> Option<Breach> {
        let fields =
            self.in_contexts("appArmorProfile.type", |it| unless(it, |it| is_among("Localhost RuntimeDefault", it)));
        let annotations = self
            .annotated(|key| key.starts_with("container.apparmor.security.beta.kubernetes.io/"), " runtime/default");
        let mut who = fields.who();
        who.extend(
            (!annotations.is_empty()).then(|| if annotations.len() > 1 { "annotations" } else { "annotation" }.into()),
        );
        let values: Vec<_> =
            fields.values.into_iter().chain(annotations.iter().map(|it| format!("\"{it}\""))).collect();
        let reason = if values.len() > 1 { "forbidden AppArmor profiles" } else { "forbidden AppArmor profile" };
        let detail = format!("{} must not set AppArmor profile type to {}", who.join(" and "), values.join(", "));
        (!values.is_empty()).then_some(Breach { reason, detail })
    }

    fn capabilities_beyond(&self, allowed: &str) -> Option<String> {
        let adding = self.in_contexts("capabilities.add", |added| {
            added.items().iter().flat_map(|it| unless(it, |it| is_among(allowed, it))).collect()
        });
        adding.sentence(&format!("must not include {} in securityContext.capabilities.add", adding.values()))
    }

    fn added_capabilities(&self) -> Option<Breach> {
        Some(Breach { reason: "non-default capabilities", detail: self.capabilities_beyond(DEFAULT_CAPABILITIES)? })
    }

    fn all_capabilities(&self) -> Option<Breach> {
        let keeping =
            self.in_containers(|it| when(!it.at("securityContext.capabilities.drop").items().contains(&"ALL".into())));
        let keeping = keeping.sentence(r#"must set securityContext.capabilities.drop=["ALL"]"#);
        let detail = joined(keeping.into_iter().chain(self.capabilities_beyond("NET_BIND_SERVICE")), "; ");
        (!detail.is_empty()).then_some(Breach { reason: "unrestricted capabilities", detail })
    }

    fn host_namespaces(&self) -> Option<Breach> {
        let shared = ["hostNetwork", "hostPID", "hostIPC"].into_iter().filter(|field| self.spec[field].is_true());
        let detail = joined(shared.map(|field| format!("{field}=true")), ", ");
        (!detail.is_empty()).then_some(Breach { reason: "host namespaces", detail })
    }

    /// The names of the volumes whose type is forbidden, and those types.
    fn volumes(&self, is_forbidden: impl Fn(&str) -> bool) -> (Vec<String>, BTreeSet<String>) {
        let each = self.spec["volumes"].items().iter().filter_map(|volume| {
            let source = volume.map().keys().find(|key| *key != "name" && is_forbidden(key))?;
            Some((volume["name"].to_string(), format!("{source:?}")))
        });
        each.unzip()
    }

    fn host_paths(&self) -> Option<Breach> {
        let (names, _) = self.volumes(|source| source == "hostPath");
        (!names.is_empty()).then(|| Breach { reason: "hostPath volumes", detail: named("volume", &names) })
    }

    fn volume_types(&self) -> Option<Breach> {
        let (names, types) = self.volumes(|source| !is_among(SAFE_VOLUMES, source));
        let verb = if names.len() > 1 { "use" } else { "uses" };
        let detail = format!("{} {verb} {}", named("volume", &names), named("restricted volume type", &types));
        (!names.is_empty()).then_some(Breach { reason: "restricted volume types", detail })
    }

    fn host_ports(&self) -> Option<Breach> {
        let using = self.in_containers(|it| {
            it["ports"].items().iter().flat_map(|port| unless(&port["hostPort"], |_| false)).collect()
        });
        using.breach("hostPort", &using.uses("hostPort"))
    }

    fn probe_hosts(&self) -> Option<Breach> {
        let using = self.in_containers(|container| {
            let hosts =
                HANDLERS.iter().flat_map(|it| ["httpGet", "tcpSocket"].map(|way| &container.at(it)[way]["host"]));
            hosts.flat_map(|host| unless(host, |_| false)).collect()
        });
        using.breach("probe or lifecycle host", &using.uses("probe or lifecycle host"))
    }

    fn proc_mount(&self) -> Option<Breach> {
        let setting = self.in_contexts("procMount", |it| unless(it, |it| it == "Default"));
        setting.breach("procMount", &format!("must not set securityContext.procMount to {}", setting.values()))
    }

    fn se_linux(&self) -> Option<Breach> {
        let of_type = |options: &Json| unless(&options["type"], |it| self.is_safe(&SAFE_SELINUX_TYPES, it));
        let setting = |field: &str| self.in_contexts("seLinuxOptions", |it| when(!it[field].is_zero()));
        let types = self.in_contexts("seLinuxOptions", of_type).values;
        let others = ["user", "role"].into_iter().filter(|field| !setting(field).values.is_empty());
        let what = (!types.is_empty())
            .then(|| named("type", &types))
            .into_iter()
            .chain(others.map(|it| format!("{it} may not be set")));
        let any = self.in_contexts("seLinuxOptions", |it| {
            when(!of_type(it).is_empty() || !it["user"].is_zero() || !it["role"].is_zero())
        });
        any.breach("seLinuxOptions", &format!("set forbidden securityContext.seLinuxOptions: {}", joined(what, "; ")))
    }

    fn seccomp_annotations(&self) -> Option<Breach> {
        let is_meant = |key: &str| match key.strip_prefix("container.seccomp.security.alpha.kubernetes.io/") {
            Some(name) => self.containers().any(|container| container["name"].str() == name),
            None => key == "seccomp.security.alpha.kubernetes.io/pod",
        };
        let found = self.annotated(is_meant, "docker/default runtime/default");
        (!found.is_empty()).then(|| Breach { reason: "seccompProfile", detail: named("forbidden annotation", &found) })
    }

    fn unconfined_seccomp(&self) -> Option<Breach> {
        let setting =
            self.in_contexts("seccompProfile.type", |it| unless(it, |it| is_among("Localhost RuntimeDefault", it)));
        setting.breach(
            "seccompProfile",
            &format!("must not set securityContext.seccompProfile.type to {}", setting.values()),
        )
    }

    fn no_seccomp(&self) -> Option<Breach> {
        self.missing("seccompProfile", "seccompProfile.type", r#" to "RuntimeDefault" or "Localhost""#)
    }

    fn sysctls(&self) -> Option<Breach> {
        let names = self.spec["securityContext"]["sysctls"].items().iter().map(|sysctl| sysctl["name"].str());
        let detail = joined(names.filter(|name| !self.is_safe(&SAFE_SYSCTLS, name)), ", ");
        (!detail.is_empty()).then_some(Breach { reason: "forbidden sysctls", detail })
    }

    fn privilege_escalation(&self) -> Option<Breach> {
        let allowing = self.in_containers(|it| when(it["securityContext"]["allowPrivilegeEscalation"] != false.into()));
        allowing.breach("allowPrivilegeEscalation != false", "must set securityContext.allowPrivilegeEscalation=false")
    }

    fn non_root(&self) -> Option<Breach> {
        let reason = "runAsNonRoot != true";
        let denying = self.in_contexts("runAsNonRoot", |it| when(*it == false.into()));
        let denial = denying.breach(reason, "must not set securityContext.runAsNonRoot=false");
        denial.or_else(|| self.missing(reason, "runAsNonRoot", "=true"))
    }

    fn root_user(&self) -> Option<Breach> {
        self.in_contexts("runAsUser", |it| when(it.as_int() == Some(0)))
            .breach("runAsUser=0", "must not set runAsUser=0")
    }
}
