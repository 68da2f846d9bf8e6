//! The rules of a CronJob.

use super::job;
use crate::kinds::check::Check;
use crate::kinds::{Generation, PLAIN, Rules, old_spec};
use crate::{Object, Schedule};

/// A Job's name must fit in a label, after a dash and a time have been added to the CronJob's.
const LONGEST_NAME: usize = 52;

pub(in crate::kinds) const RULES: Rules = Rules { generation: Generation::Content, validate, ..PLAIN };

fn validate(root: &Check, cron_job: &Object, old: Option<&Object>) {
    let spec = root.get("spec");
    let text = spec.get("schedule");
    let zone = spec.get("timeZone");
    if text.required() {
        if let Err(problem) = Schedule::parse(text.str(), None) {
            text.invalid(&problem);
        }
        // A zone within the schedule is tolerated only in a CronJob that already has one there.
        match (text.str().contains("TZ"), old_spec(old)["schedule"].str().contains("TZ")) {
            (true, false) => text.invalid("cannot use TZ or CRON_TZ in schedule, use timeZone field instead"),
            (true, true) => {
                text.invalid_if(zone.is_set(), "cannot use both timeZone field and TZ or CRON_TZ in schedule")
            }
            (false, _) => {}
        }
    }
    spec.non_negative(&["startingDeadlineSeconds"]);
    match zone.as_str() {
        Some("") => zone.invalid("timeZone must be nil or non-empty string"),
        // That would be the zone of whichever machine runs the controller.
        Some(name) if name.eq_ignore_ascii_case("local") => {
            zone.invalid("timeZone must be an explicit time zone as defined in https://www.iana.org/time-zones");
        }
        Some(name) => drop(Schedule::check_time_zone(name).inspect_err(|problem| zone.invalid(problem))),
        None => {}
    }
    spec.get("concurrencyPolicy").one_of(&["Allow", "Forbid", "Replace"]);
    let template = spec.get("jobTemplate.spec");
    job::validate_spec(&template);
    // Jobs that shared one selector would claim each other's pods.
    template.get("selector").invalid_if(template["selector"].is_set(), "`selector` will be auto-generated");
    if template["manualSelector"].is_true() {
        template.get("manualSelector").unsupported(&["nil", "false"]);
    }
    spec.non_negative(&["successfulJobsHistoryLimit", "failedJobsHistoryLimit"]);
    root.holding("metadata.name", &(&cron_job.key.name).into()).invalid_if(
        old.is_none() && cron_job.key.name.len() > LONGEST_NAME,
        format_args!("must be no more than {LONGEST_NAME} characters"),
    );
}
