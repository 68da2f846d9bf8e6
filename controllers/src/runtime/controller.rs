//! How a controller is declared: its name, the program that it is part of, and when it starts.

use towtank_model::Kind;
use towtank_model::strategy::Strategy;

use super::Setup;

/// A control loop that can be switched on and off by name.
pub struct Controller {
    pub name: &'static str,
    pub description: &'static str,
    pub home: Home,
    /// Those that do not run if this one does.
    pub displaces: &'static [&'static str],
    pub(super) start: fn(&Setup),
    /// Until there is an object of one of these kinds it has nothing to do, and is not started.
    pub(super) idle_without: &'static [Kind],
}

/// The program that a controller is part of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    ControllerManager,
    Scheduler,
}

/// A part of the controller manager that starts with it.
pub(crate) const fn managed(name: &'static str, start: fn(&Setup), description: &'static str) -> Controller {
    Controller { name, description, home: Home::ControllerManager, displaces: &[], start, idle_without: &[] }
}

/// A part of the controller manager that starts at the first object of one of these kinds.
pub(crate) const fn on_demand(
    name: &'static str,
    kinds: &'static [Kind],
    start: fn(&Setup),
    description: &'static str,
) -> Controller {
    Controller { idle_without: kinds, ..managed(name, start, description) }
}

/// The one controller of the scheduler's process.
pub(crate) const fn scheduling(name: &'static str, start: fn(&Setup), description: &'static str) -> Controller {
    Controller { home: Home::Scheduler, ..managed(name, start, description) }
}

impl Controller {
    pub(crate) const fn displacing(self, displaces: &'static [&'static str]) -> Controller {
        Controller { displaces, ..self }
    }
}

/// Controllers that are not part of `all`, under one name, with the kinds that are served if any of them runs.
pub struct AddOn {
    pub name: &'static str,
    pub description: &'static str,
    pub controllers: &'static [Controller],
    /// In YAML, a list with the spec of a CustomResourceDefinition for each.
    pub kinds: &'static str,
    /// By the name of a kind.
    pub strategy_of: fn(&str) -> Option<&'static Strategy>,
}

impl AddOn {
    pub(crate) const fn new(
        name: &'static str,
        description: &'static str,
        controllers: &'static [Controller],
    ) -> AddOn {
        AddOn { name, description, controllers, kinds: "[]", strategy_of: |_| None }
    }

    pub(crate) const fn with_kinds(
        self,
        kinds: &'static str,
        strategy_of: fn(&str) -> Option<&'static Strategy>,
    ) -> AddOn {
        AddOn { kinds, strategy_of, ..self }
    }
}
