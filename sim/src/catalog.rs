//! What can be switched or checked, by name.

use towtank_controllers::{ADD_ONS, AddOn, Bug, Bugs, CONTROLLERS, Controller};

use crate::error::Error;
use crate::invariants::built_in_checks;
use crate::upstream::RACES;

/// One line of `towtank list`.
#[derive(serde::Serialize)]
pub struct Item {
    /// As flags and files spell it.
    pub name: &'static str,
    /// One sentence.
    pub description: &'static str,
}

/// The guards that can be switched off.
pub fn bugs() -> Vec<Item> {
    Bug::ALL.iter().map(|bug| Item { name: bug.name(), description: bug.description() }).collect()
}

/// What is checked in every run.
pub fn invariants() -> Vec<Item> {
    built_in_checks().map(|(name, description)| Item { name, description }).collect()
}

/// What Kubernetes itself does wrong.
pub fn races() -> Vec<Item> {
    RACES.iter().map(|it| Item { name: it.name, description: it.cause }).collect()
}

/// What can run in a cluster, beside the kubelets. Each add-on comes before its controllers.
pub fn controllers() -> Vec<Item> {
    let item = |it: &Controller| Item { name: it.name, description: it.description };
    let of_add_on = |add_on: &'static AddOn| {
        [Item { name: add_on.name, description: add_on.description }]
            .into_iter()
            .chain(add_on.controllers.iter().map(item))
    };
    CONTROLLERS.iter().map(item).chain(ADD_ONS.iter().flat_map(of_add_on)).collect()
}

pub(crate) fn bugs_named<'a>(names: impl IntoIterator<Item = &'a String>) -> Result<Bugs, Error> {
    let known = || Bug::ALL.iter().map(|bug| bug.name());
    let unknown = |name| Error::unknown("bug", name, known()).help("`towtank list bugs` shows them all");
    names
        .into_iter()
        .map(|name| Bug::ALL.iter().copied().find(|bug| bug.name() == name).ok_or_else(|| unknown(name)))
        .collect()
}
