//! Who the API server takes each built-in controller for. They are the accounts that Kubernetes' default roles name.

use std::sync::LazyLock;

use towtank_apiserver::{Key, Kind, Table, User, UserInfo};
use towtank_controllers::{ADD_ONS, named};

use crate::plan::ProcessId;
use crate::plan::real_names::REAL_NAMES;

static USERS: LazyLock<Table<&str, UserInfo>> = LazyLock::new(|| {
    // Kubernetes has no default role for the kinds of an add-on.
    let added = ADD_ONS.iter().flat_map(|it| it.controllers).map(|it| (it.name, UserInfo::clone(&User::admin())));
    added.chain(REAL_NAMES.iter().map(|it| (it.controller, account(it.account)))).collect()
});

/// Of claims, and of volumes.
static PROTECTORS: LazyLock<[UserInfo; 2]> =
    LazyLock::new(|| ["pvc-protection-controller", "pv-protection-controller"].map(account));

pub(super) fn account(name: &str) -> UserInfo {
    UserInfo::of_account(&Key::new("kube-system", name))
}

/// The user of a process itself, which fills its caches and stands for election.
pub(super) fn user_of_process(process: ProcessId) -> User {
    static CONTROL_PLANE: LazyLock<[UserInfo; 2]> = LazyLock::new(|| {
        ["system:kube-controller-manager", "system:kube-scheduler"].map(|name| UserInfo::new(name, None::<&str>))
    });
    match process {
        ProcessId::Kubelet(_) => UserInfo::new(format!("system:node:{process}"), ["system:nodes"]).into(),
        _ => (&CONTROL_PLANE[usize::from(process == ProcessId::Scheduler)]).into(),
    }
}

/// The user as whom a controller asks about a kind, unless that is the user of its process.
pub(super) fn user_of_controller(controller: &str, kind: Kind) -> Option<User> {
    match controller {
        // These stand in for etcd and for a storage driver, which have no default role.
        named::EVENT_EXPIRY | named::PROVISIONER => Some(User::admin()),
        named::STORAGE_PROTECTION => Some((&PROTECTORS[usize::from(kind == Kind::PERSISTENT_VOLUME)]).into()),
        _ => USERS.get(controller).map(User::from),
    }
}
