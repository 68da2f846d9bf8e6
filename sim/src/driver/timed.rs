//! Whether a check is about something that goes by the clock, so that any delay may change what it finds.

use towtank_apiserver::api::AutoscalerSpec;
use towtank_apiserver::{Kind, Object, Time};

use crate::invariants::Violation;
use crate::past::{Past, subject_of};

/// The fields that say after how many seconds something is to happen to an object.
const DEADLINES: [&str; 3] = ["activeDeadlineSeconds", "progressDeadlineSeconds", "ttlSecondsAfterFinished"];

pub(super) fn goes_by_clock(violation: &Violation, past: Past, now: Time) -> bool {
    let family = past.family(&violation.subjects);
    let is_near = |object: &Object| {
        let namespace = &object.key.namespace;
        family.iter().any(|(_, key)| key.namespace == *namespace)
            || violation.wanted.as_ref().is_some_and(|(_, selection)| selection.namespace == *namespace)
    };
    // What is lacking has no family to go by.
    let concerns =
        |object: &Object| family.contains(&subject_of(object)) || violation.wanted.is_some() && is_near(object);
    past.all_writes().map(|it| it.object()).any(|object| match object.kind {
        // It is in force only once its controller has counted.
        Kind::RESOURCE_QUOTA => is_near(object),
        Kind::CRON_JOB => concerns(object),
        Kind::HORIZONTAL_POD_AUTOSCALER => {
            let target = object.key.sibling(AutoscalerSpec(&object.body["spec"]).target_name());
            concerns(object) || family.iter().any(|(_, key)| *key == target)
        }
        _ => {
            let is_up = |seconds| object.creation_timestamp.is_some_and(|it| it.plus_seconds(seconds) <= now);
            DEADLINES.iter().filter_map(|field| object.body["spec"][*field].as_int()).any(is_up) && concerns(object)
        }
    })
}
