//! A served cluster holds the built-in controllers to the default roles, where a denial would only stall them.

use std::collections::BTreeSet;
use std::path::Path;

use crate::cluster::Settings;
use crate::driver::play;
use crate::invariants::EXPECT;
use crate::plan::Ignore;
use crate::scenario::Loader;
use crate::trace::{Happening, Retention};

#[test]
fn no_built_in_controller_needs_more_than_its_default_role() {
    let settings = Settings { retention: Retention::Whole, ..Settings::default() };
    let mut denials = BTreeSet::new();
    for scenario in Loader::default().load_all(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../scenarios")).unwrap() {
        let mut plan = scenario.plan;
        // Some count Services or roles, of which there are more now. No role has the old lock.
        plan.ignore.push(Ignore::everywhere(EXPECT));
        plan.cluster.leader_election = None;
        let run = play(&plan, &settings, |driver| driver.cluster.world().add_system_objects()).unwrap();
        for entry in run.cluster().world().trace().entries() {
            if let Happening::Answered { request, code: 403, message: Some(message) } = &entry.what
                && message.contains("User \"system:")
            {
                denials.insert(format!("{}: {}", request.actor.controller, request.request_type));
            }
        }
    }
    assert_eq!(denials, BTreeSet::new());
}
