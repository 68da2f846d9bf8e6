//! Whether what a suite asks of Kubernetes is what this server is: version 1.34, with its default gates and APIs.

use towtank_apiserver::Registry;
use towtank_apiserver::http::GIT_VERSION;

use super::flags::{Flags, refusal};
use crate::failure::Failure;

const VARIABLE: &str = "ENVTEST_K8S_VERSION";

/// The Makefiles of kubebuilder have it. It may be `1.34`, `v1.34.1`, `1.34.x!` or the like.
pub(super) fn check_variable() -> Result<(), Failure> {
    let asked = std::env::var(VARIABLE).unwrap_or_default();
    if asked.is_empty() {
        Ok(())
    } else {
        check(&asked).map_err(|why| Failure::Usage(format!("{VARIABLE}={asked}: {why}")))
    }
}

fn check(asked: &str) -> Result<(), String> {
    let minor = |version: &str| Vec::from_iter(version.trim_matches(['v', '!']).split('.').take(2)).join(".");
    let own = minor(GIT_VERSION);
    if minor(asked) == own { Ok(()) } else { Err(format!("towtank is Kubernetes {own}, and no other version")) }
}

pub(super) fn check_flags(flags: &mut Flags) -> Result<(), Failure> {
    check_each(flags, "emulated-version", |version| check(version.trim_start_matches("kube=")))?;
    check_each(flags, "feature-gates", |gate| check_gate(gate.trim_start_matches("kube:")))?;
    check_each(flags, "runtime-config", check_api)
}

fn check_each(flags: &mut Flags, flag: &str, check: impl Fn(&str) -> Result<(), String>) -> Result<(), Failure> {
    flags.list(flag).iter().try_for_each(|item| check(item).map_err(|why| refusal(flag, item, why)))
}

fn check_gate(setting: &str) -> Result<(), String> {
    let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
    let mut defaults = include_str!("feature_gates.txt").lines().filter_map(|line| line.split_once('='));
    match defaults.find(|(gate, _)| *gate == name) {
        Some((_, default)) if value.eq_ignore_ascii_case(default) => Ok(()),
        Some((_, default)) => {
            Err(format!("towtank has this feature gate only as it is by default, which is {default}"))
        }
        None => Err("towtank has no such feature gate".into()),
    }
}

fn check_api(setting: &str) -> Result<(), String> {
    let (name, value) = setting.split_once('=').unwrap_or((setting, "true"));
    let is_served =
        ["api/ga", "api/v1"].contains(&name) || Registry::default().served().any(|it| it.api_version == name);
    match (is_served, value) {
        (true, "true" | "") => Ok(()),
        (false, "false") if name != "api/all" && name.matches('/').count() == 1 => Ok(()),
        _ => Err("towtank serves the APIs that are on by default, no more and no fewer".into()),
    }
}
