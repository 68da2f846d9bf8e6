//! Security contexts.

use crate::api::CONTAINER_LISTS;
use crate::kinds::check::Check;
use crate::{Json, names};

/// The numbers that a user or a group can have.
const IDS: std::ops::RangeInclusive<i64> = 0..=i32::MAX as i64;

pub(super) fn of_pod(context: &Check) {
    for (name, field) in context.fields() {
        match name {
            "fsGroupChangePolicy" => field.one_of(&["Always", "OnRootMismatch"]),
            "seLinuxChangePolicy" => field.one_of(&["Recursive"]),
            "supplementalGroups" => field.each().for_each(|group| group.within(IDS)),
            "supplementalGroupsPolicy" => field.one_of(&["Merge", "Strict"]),
            "sysctls" => {
                field.unique("name");
                field.each().for_each(|sysctl| sysctl.get("name").required_name(sysctl_name));
            }
            _ => shared(name, &field),
        }
    }
}

pub(super) fn of_container(context: &Check, spec: &Json) {
    for (name, field) in context.fields() {
        match name {
            // Either of these gives a process every privilege, so the promise could not be kept.
            "allowPrivilegeEscalation" if !field.is_true() => {
                let why = "cannot set `allowPrivilegeEscalation` to false and";
                context.invalid_if(context["privileged"].is_true(), format_args!("{why} `privileged` to true"));
                let is_admin = context.at("capabilities.add").items().iter().any(|it| it.str() == "CAP_SYS_ADMIN");
                context.invalid_if(is_admin, format_args!("{why} `capabilities.Add` CAP_SYS_ADMIN"));
            }
            "procMount" => {
                field.one_of(&["Default", "Unmasked"]);
                // An unmasked `/proc` is safe only in a user namespace of the pod's own.
                let is_exposed = field.str() == "Unmasked" && spec["hostUsers"] != false.into();
                field.invalid_if(is_exposed, "`hostUsers` must be false to use `Unmasked`");
            }
            _ => shared(name, &field),
        }
    }
}

/// The fields that the contexts of a pod and of a container both have.
fn shared(name: &str, field: &Check) {
    match name {
        "appArmorProfile" => profile(field, "AppArmor", "appArmorProfile"),
        "fsGroup" | "runAsGroup" | "runAsUser" => field.within(IDS),
        "seccompProfile" => profile(field, "seccomp", "seccompProfile"),
        "windowsOptions" => {
            field.get("gmsaCredentialSpecName").follows(names::dns_subdomain);
            for text in ["gmsaCredentialSpec", "runAsUserName"].map(|it| field.get(it)) {
                text.invalid_if(text.as_str() == Some(""), "cannot be an empty string");
            }
        }
        _ => {}
    }
}

/// On Windows the containers of a pod are all processes of the host, on its network, or none is.
pub(super) fn host_processes(spec: &Check) {
    const FIELD: &str = "securityContext.windowsOptions.hostProcess";
    let of_pod = spec.at(FIELD);
    let (mut all, mut on_host) = (0, 0);
    for list in CONTAINER_LISTS {
        for container in spec.get(list).each() {
            let own = container.get(FIELD);
            own.invalid_if(
                own.is_set() && of_pod.is_set() && *own != *of_pod,
                "pod hostProcess value must be identical if both are specified",
            );
            all += 1;
            on_host += usize::from(own.is_true() || own.is_null() && of_pod.is_true());
        }
    }
    if on_host > 0 {
        spec.wrong_if(
            on_host < all,
            "If pod contains any hostProcess containers then all containers must be HostProcess containers",
        );
        let network = spec.get("hostNetwork");
        network.wrong_if(!network.is_true(), "hostNetwork must be true if pod contains any hostProcess containers");
    }
}

/// A profile names a file on the node if, and only if, it is of the type `Localhost`.
fn profile(profile: &Check, system: &str, field: &str) {
    let kind = profile.get("type");
    let file = profile.get("localhostProfile");
    if kind.required_because(format_args!("type is required when {field} is set")) {
        kind.one_of(&["Localhost", "RuntimeDefault", "Unconfined"]);
    }
    if kind.str() == "Localhost" {
        file.missing_if(file.is_null(), format_args!("must be set when {system} type is Localhost"));
    } else {
        file.invalid_if(file.is_set(), format_args!("can only be set when {system} type is Localhost"));
    }
}

fn sysctl_name(name: &str) -> Option<&'static str> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_word = |word: &str| {
        word.starts_with(is_plain) && word.ends_with(is_plain) && word.chars().all(|c| is_plain(c) || "-_".contains(c))
    };
    (name.len() > 253 || !name.split(['.', '/']).all(is_word)).then_some(
        "must have at most 253 characters and match regex \
         ^([a-z0-9]([-_a-z0-9]*[a-z0-9])?[\\./])*[a-z0-9]([-_a-z0-9]*[a-z0-9])?$",
    )
}
