//! Finds the rules of a kind, built in or custom.

use std::sync::LazyLock;

use crate::kinds::{self, Rules};
use crate::{BUILT_IN, Resource, crd};

/// In the order of [`BUILT_IN`], so that a request finds its rules without comparing names.
static OF_BUILT_IN: LazyLock<Vec<&Rules>> = LazyLock::new(|| {
    let rules = |kind| if kind == crd::DEFINITION { &crd::DEFINITION_RULES } else { kinds::rules(kind) };
    BUILT_IN.iter().map(|resource| rules(resource.kind)).collect()
});

pub(super) fn of(resource: &Resource) -> &'static Rules {
    resource.index.map_or(&crd::CUSTOM_RULES, |index| OF_BUILT_IN[index])
}
