//! The disruption controller: keeps count of [`budgets`], and takes back [`stale_targets`].

mod budgets;
mod stale_targets;

use towtank_model::Kind;

use crate::runtime::Setup;

pub(crate) fn start(setup: &Setup) {
    stale_targets::start(setup);
    setup.once_in_use(&[Kind::POD_DISRUPTION_BUDGET], budgets::start);
}
