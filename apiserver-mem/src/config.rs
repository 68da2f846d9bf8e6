//! How a server is set up: what kube-apiserver takes as flags, and whom its host can call.

use std::net::Ipv4Addr;
use std::ops::RangeInclusive;
use std::time::Duration;

use crate::{Destination, Str, TokenKeys, User};

/// By default it is the server of a scenario.
#[derive(Clone)]
pub struct Config {
    pub admission: Enforcement,
    pub plugins: Plugins,
    /// Whether there is no authorization.
    pub allows_all: bool,
    /// Whether a request without credentials is somebody's.
    pub has_anonymous_user: bool,
    /// Whether the host calls URLs on loopback.
    pub dials_loopback: bool,
    /// What else the host can call. See [`Destination::targets`].
    pub webhook_targets: Vec<Str>,
    pub static_tokens: Vec<(Str, User)>,
    /// Whether the tokens in Secrets of that type authenticate.
    pub has_bootstrap_tokens: bool,
    pub token_keys: TokenKeys,
    pub token_issuer: Str,
    /// Those of the server itself. Without any, the issuer is the one.
    pub token_audiences: Vec<Str>,
    pub longest_token: Option<Duration>,
    /// The address and the prefix length.
    pub service_network: (Ipv4Addr, u32),
    pub node_ports: RangeInclusive<u16>,
    /// Whether a client's node is tainted even if it is ready, as it stays where no controller lifts the taint.
    pub taints_ready_nodes: bool,
}

/// What admission policies, Pod Security and the checks of CEL do about a write that they object to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Enforcement {
    #[default]
    Warn,
    Enforce,
}

macro_rules! plugins {
    ($($name:ident,)*) => {
        /// An admission plugin, by Kubernetes' name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Plugin {
            $($name,)*
        }

        impl Plugin {
            pub fn named(name: &str) -> Option<Plugin> {
                match name {
                    $(stringify!($name) => Some(Plugin::$name),)*
                    _ => None,
                }
            }
        }
    };
}

plugins! {
    CertificateApproval,
    CertificateSigning,
    CertificateSubjectRestriction,
    DefaultIngressClass,
    DefaultStorageClass,
    DefaultTolerationSeconds,
    LimitRanger,
    MutatingAdmissionWebhook,
    NamespaceLifecycle,
    OwnerReferencesPermissionEnforcement,
    PersistentVolumeClaimResize,
    PodSecurity,
    Priority,
    ResourceQuota,
    RuntimeClass,
    ServiceAccount,
    StorageObjectInUseProtection,
    TaintNodesByCondition,
    ValidatingAdmissionPolicy,
    ValidatingAdmissionWebhook,
}

/// The plugins that are on. By default they are those that Kubernetes turns on.
#[derive(Clone, Copy)]
pub struct Plugins(u32);

impl Default for Plugins {
    fn default() -> Plugins {
        Plugins(!0).with(Plugin::OwnerReferencesPermissionEnforcement, false)
    }
}

impl Plugins {
    pub fn with(self, plugin: Plugin, is_on: bool) -> Plugins {
        Plugins(self.0 & !(1 << plugin as u32) | u32::from(is_on) << plugin as u32)
    }

    #[inline]
    pub(crate) fn has(self, plugin: Plugin) -> bool {
        self.0 & 1 << plugin as u32 != 0
    }
}

impl Default for Config {
    fn default() -> Config {
        Config {
            admission: Enforcement::default(),
            plugins: Plugins::default(),
            allows_all: false,
            has_anonymous_user: true,
            dials_loopback: false,
            webhook_targets: Vec::new(),
            static_tokens: Vec::new(),
            has_bootstrap_tokens: true,
            token_keys: TokenKeys::default(),
            token_issuer: Str::new_static("https://kubernetes.default.svc"),
            token_audiences: Vec::new(),
            longest_token: None,
            service_network: (Ipv4Addr::new(10, 96, 0, 0), 16),
            node_ports: 30000..=32767,
            taints_ready_nodes: false,
        }
    }
}

impl Config {
    /// Whether the host can call the webhook of this name.
    pub fn reaches(&self, webhook: &Str, destination: &Destination) -> bool {
        self.dials_loopback && !destination.loopback_addresses().is_empty()
            || destination.targets(webhook).any(|target| self.webhook_targets.contains(&target))
    }

    pub(crate) fn own_audiences(&self) -> &[Str] {
        if self.token_audiences.is_empty() { std::slice::from_ref(&self.token_issuer) } else { &self.token_audiences }
    }
}
