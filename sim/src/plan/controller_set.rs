//! Which built-in controllers run, and the kinds that come with them.

use std::sync::{Arc, OnceLock};

use towtank_apiserver::{Definition, Json, Registry, define_for_add_on};
use towtank_controllers::{ADD_ONS, AddOn, CONTROLLERS, Controller, every_controller};

use crate::error::Error;

#[derive(Clone)]
pub(crate) struct ControllerSet {
    usual: Usual,
    /// Those of add-ons, in the order in which they start.
    added: Vec<&'static Controller>,
}

/// Of those in `all`. "All but these" is kept as that, so that it takes in those of a later release.
#[derive(Clone)]
enum Usual {
    AllBut(Vec<&'static str>),
    Only(Vec<&'static str>),
}

impl Default for ControllerSet {
    fn default() -> ControllerSet {
        ControllerSet { usual: Usual::AllBut(Vec::new()), added: Vec::new() }
    }
}

fn is_usual(name: &str) -> bool {
    CONTROLLERS.iter().any(|it| it.name == name)
}

/// One controller, or all of an add-on.
fn controllers_named(word: &str) -> Result<Vec<&'static str>, Error> {
    let names = || every_controller().map(|it| it.name);
    let of_add_on = ADD_ONS.iter().filter(|it| it.name == word).flat_map(|it| it.controllers).map(|it| it.name);
    let found = Vec::from_iter(names().filter(|name| *name == word).chain(of_add_on));
    let known = names().chain(ADD_ONS.iter().map(|it| it.name)).chain(["all", "none"]);
    if found.is_empty() { Err(Error::unknown("controller", word, known)) } else { Ok(found) }
}

impl ControllerSet {
    /// Reads a list of `all`, `none`, names, and names after a `-`, which are left out.
    pub(crate) fn named(words: &[String]) -> Result<ControllerSet, Error> {
        let names = || words.iter().filter(|word| !["all", "none"].contains(&word.as_str()));
        // A list that only leaves out can only mean all the rest.
        let has_all = words.iter().any(|word| word == "all")
            || !words.is_empty() && words.iter().all(|word| word.starts_with('-'));
        let wanted = names().filter(|word| !word.starts_with('-')).map(|word| controllers_named(word));
        let (usual, added): (Vec<_>, Vec<_>) =
            wanted.collect::<Result<Vec<_>, _>>()?.concat().into_iter().partition(|name| is_usual(name));
        let mut set = ControllerSet {
            usual: if has_all { Usual::AllBut(Vec::new()) } else { Usual::Only(usual) },
            added: every_controller().filter(|it| added.contains(&it.name)).collect(),
        };
        for word in names() {
            word.strip_prefix('-').map_or(Ok(()), |name| set.leave_out(name).map_err(|error| error.about(word)))?;
        }
        set.added.clone().iter().flat_map(|it| it.displaces).try_for_each(|name| set.leave_out(name))?;
        Ok(set)
    }

    /// What [`ControllerSet::named`] reads as this set.
    pub(crate) fn words(&self) -> Vec<String> {
        let is_displaced = |name: &str| self.added.iter().any(|it| it.displaces.contains(&name));
        let mut words: Vec<String> = match &self.usual {
            Usual::AllBut(names) => {
                let left_out = names.iter().filter(|name| !is_displaced(name)).map(|name| format!("-{name}"));
                ["all".into()].into_iter().chain(left_out).collect()
            }
            Usual::Only(names) => names.iter().map(ToString::to_string).collect(),
        };
        for add_on in self.add_ons() {
            let off = add_on.controllers.iter().filter(|it| !self.has_added(it.name) && !is_displaced(it.name));
            words.extend([add_on.name.into()].into_iter().chain(off.map(|it| format!("-{}", it.name))));
        }
        if words.is_empty() { vec!["none".into()] } else { words }
    }

    pub(crate) fn leave_out(&mut self, word: &str) -> Result<(), Error> {
        for name in controllers_named(word)? {
            self.added.retain(|it| it.name != name);
            match &mut self.usual {
                Usual::AllBut(left_out) if is_usual(name) && !left_out.contains(&name) => left_out.push(name),
                Usual::AllBut(_) => {}
                Usual::Only(names) => names.retain(|other| *other != name),
            }
        }
        Ok(())
    }

    /// For a controller that is part of `all`.
    pub(crate) fn contains(&self, name: &str) -> bool {
        match &self.usual {
            Usual::AllBut(left_out) => !left_out.contains(&name),
            Usual::Only(names) => names.contains(&name),
        }
    }

    /// For a controller of an add-on.
    pub(crate) fn has_added(&self, name: &str) -> bool {
        self.added.iter().any(|it| it.name == name)
    }

    pub(crate) fn has_any_added(&self) -> bool {
        !self.added.is_empty()
    }

    /// In the order in which they start, which is the same however they were listed.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &'static Controller> {
        CONTROLLERS.iter().filter(|controller| self.contains(controller.name)).chain(self.added.iter().copied())
    }

    fn add_ons(&self) -> impl Iterator<Item = &'static AddOn> {
        ADD_ONS
            .iter()
            .filter(|add_on| self.has_any_added() && add_on.controllers.iter().any(|it| self.has_added(it.name)))
    }

    /// Those that the server is to have beside its own.
    pub(crate) fn kinds(&self) -> impl Iterator<Item = &'static Arc<Definition>> {
        self.add_ons().flat_map(kinds_of)
    }

    /// The kinds that a cluster starts with.
    pub(crate) fn registry(&self) -> Registry {
        let mut registry = Registry::default();
        self.kinds().for_each(|definition| registry.define(definition.clone()));
        registry
    }
}

/// They are read once, when they are first needed.
pub(crate) fn kinds_of(add_on: &AddOn) -> &'static [Arc<Definition>] {
    static READ: [OnceLock<Vec<Arc<Definition>>>; ADD_ONS.len()] = [const { OnceLock::new() }; _];
    let index = ADD_ONS.iter().position(|it| it.name == add_on.name).expect("each add-on is listed");
    READ[index].get_or_init(|| {
        let specs: Vec<Json> = serde_saphyr::from_str(add_on.kinds).expect("the kinds of an add-on are in YAML");
        let define = |spec: &Json| define_for_add_on(spec, (add_on.strategy_of)(spec["names"]["kind"].str()));
        specs.iter().filter_map(define).map(Arc::new).collect()
    })
}
