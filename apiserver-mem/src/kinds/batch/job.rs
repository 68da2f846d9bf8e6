//! The rules of a Job's spec, and the selector that the server makes for it.

use super::{job_status, policies};
use crate::kinds::check::Check;
use crate::kinds::{Generation, PLAIN, Rules, apps, forms, labels_from_template, metadata, pod};
use crate::{Json, Map, Object, Propagation, Selector, names};

/// Each of these labels has an older name without a prefix, and pods get both.
const NAME_LABELS: [&str; 2] = ["job-name", "batch.kubernetes.io/job-name"];
const UID_LABELS: [&str; 2] = ["controller-uid", "batch.kubernetes.io/controller-uid"];
/// The status lists indexes as text, and this bounds how long that can get.
const MOST_INDEXES: i64 = 100_000;

pub(in crate::kinds) const RULES: Rules = Rules {
    generation: Generation::Content,
    complete: labels_from_template,
    prepare,
    validate,
    validate_status: job_status::validate,
    selectable: &["status.successful"],
    // For the sake of old clients, a delete leaves the pods unless it asks otherwise.
    default_propagation: Propagation::Orphan,
    ..PLAIN
};

/// The labels by which a Job knows its pods, unless it has a manual selector.
fn own_labels(job: &Object) -> [(&'static str, Json); 4] {
    let [name, uid] = [&job.key.name, &job.uid].map(Json::from);
    [(UID_LABELS[0], uid.clone()), (NAME_LABELS[0], name.clone()), (UID_LABELS[1], uid), (NAME_LABELS[1], name)]
}

/// A new Job selects its pods by its UID, so that no other Job, even one of the same name, can match them.
fn prepare(job: &mut Object, old: Option<&Object>) {
    if old.is_none() && !job.body["spec"]["manualSelector"].is_true() {
        for (key, value) in own_labels(job) {
            job.body.at_mut("spec.template.metadata.labels").set_default(key, value);
        }
        job.body.at_mut("spec.selector.matchLabels").set_default(UID_LABELS[1], &job.meta.uid);
    }
    labels_from_template(job);
}

pub(super) fn is_indexed(spec: &Json) -> bool {
    spec["completionMode"].str() == "Indexed"
}

fn validate(root: &Check, job: &Object, old: Option<&Object>) {
    let spec = root.get("spec");
    if !spec["manualSelector"].is_true() && spec["selector"].is_set() {
        generated_selector(&spec, job);
    }
    validate_spec(&spec);
    let selector = spec.get("selector");
    selector.missing_if(selector.is_null(), "");
    apps::selects_template(&spec);
    match old {
        Some(old) => changes(&spec, old),
        // Each pod's host name is the Job's name and its index, and the last index makes the longest.
        None if is_indexed(&spec) && spec["completions"].int() > 0 => {
            let host = format!("{}-{}", job.key.name, spec["completions"].int() - 1);
            root.holding("metadata.name", &(&job.key.name).into()).invalid_if(
                names::dns_label(&host).is_some(),
                format_args!("will not able to create pod with invalid DNS label: {host}"),
            );
        }
        None => {}
    }
}

/// Without `manualSelector`, the labels and the selector must be those that the server would make.
fn generated_selector(spec: &Check, job: &Object) {
    let labels = spec.get("template.metadata.labels");
    let own = own_labels(job);
    for (key, value) in &own {
        let label = labels.key(key);
        let why = format_args!("must be '{}'", value.str());
        label.missing_if(label.is_null(), why);
        label.showing(&labels).invalid_if(label.is_set() && *label != *value, why);
    }
    let selector = spec.get("selector");
    let is_foreign = !Selector::from_json(&selector).matches(&Map::from_iter(own));
    selector.invalid_if(is_foreign && metadata::is_label_selector(&selector), "`selector` not auto-generated");
}

/// What holds in a Job and in a job template alike.
pub(super) fn validate_spec(spec: &Check) {
    spec.non_negative(&["parallelism", "completions", "activeDeadlineSeconds", "backoffLimit"]);
    spec.non_negative(&["ttlSecondsAfterFinished", "backoffLimitPerIndex", "maxFailedIndexes"]);
    let per_index = spec.get("backoffLimitPerIndex");
    per_index
        .missing_if(per_index.is_null() && spec["maxFailedIndexes"].is_set(), "when maxFailedIndexes is specified");
    if let Some(manager) = spec.get("managedBy").present() {
        forms::domain_prefixed_path(&manager);
        manager.at_most_bytes(63);
    }
    spec.get("completionMode").one_of(&["NonIndexed", "Indexed"]);
    if is_indexed(spec) {
        indexed(spec);
    } else {
        for field in ["backoffLimitPerIndex", "maxFailedIndexes", "successPolicy"].map(|field| spec.get(field)) {
            field.invalid_if(field.is_set(), "requires indexed completion mode");
        }
    }
    // A failure policy judges a pod by how it ended, so it must have ended before it is replaced.
    let has_failure_policy = spec.get("podFailurePolicy").present().inspect(|it| policies::failure(it, spec)).is_some();
    spec.get("podReplacementPolicy").one_of(if has_failure_policy {
        &["Failed"]
    } else {
        &["Failed", "TerminatingOrFailed"]
    });
    pod::validate_template(&spec.get("template"));
    let restart = spec.get("template.spec.restartPolicy");
    match restart.str() {
        // This is the default of a pod, so Kubernetes takes it that the field was left out.
        "Always" => restart.missing("valid values: \"OnFailure\", \"Never\""),
        "OnFailure" => {
            restart.invalid_if(has_failure_policy, "only \"Never\" is supported when podFailurePolicy is specified")
        }
        _ => restart.one_of(&["OnFailure", "Never"]),
    }
}

/// What holds only in an Indexed Job.
fn indexed(spec: &Check) {
    const MOST_WHEN_LARGE: i64 = 10_000;
    let [completions, parallelism, failures] =
        ["completions", "parallelism", "maxFailedIndexes"].map(|it| spec.get(it));
    completions.missing_if(completions.is_null(), "when completion mode is Indexed");
    let why = format_args!("must be less than or equal to {MOST_INDEXES} when completion mode is Indexed");
    parallelism.invalid_if(parallelism.int() > MOST_INDEXES, why);
    let exceeds = completions.is_set() && failures.is_set() && failures.int() > completions.int();
    failures.invalid_if(exceeds, "must be less than or equal to completions");
    if completions.int() > MOST_INDEXES && spec["backoffLimitPerIndex"].is_set() {
        failures
            .missing_if(failures.is_null(), format_args!("must be specified when completions is above {MOST_INDEXES}"));
        for count in [parallelism, failures].iter().filter(|count| count.int() > MOST_WHEN_LARGE) {
            count.invalid(format_args!(
                "must be less than or equal to {MOST_WHEN_LARGE} when completions are above {MOST_INDEXES} and used \
                 with backoff limit per index"
            ));
        }
    }
    spec.get("successPolicy").present().inspect(|policy| policies::success(policy, completions.int()));
}

/// What an update may change.
fn changes(spec: &Check, old: &Object) {
    let was = &old.body["spec"];
    let completions = spec.get("completions");
    if !is_indexed(spec) {
        completions.immutable(&was["completions"]);
    // An Indexed Job may be resized, as long as all of its indexes run at once.
    } else if completions.is_set() && *completions != was["completions"] {
        completions
            .invalid_if(*completions != spec["parallelism"], "can only be modified in tandem with spec.parallelism");
    }
    // Until a suspended Job first starts, a queue may still decide where its pods go.
    let is_waiting = was["suspend"].is_true() && old.body["status"]["startTime"].is_null();
    let mut allowed = was["template"].clone();
    if is_waiting {
        for (part, field) in PLACEMENT {
            allowed[part].set(field, &spec["template"][part][field]);
        }
        // Of the affinities, only that to nodes may change.
        if pod::placement::has_same_pod_affinities(&allowed["spec"], spec.at("template.spec")) {
            allowed["spec"].set("affinity", spec.at("template.spec.affinity"));
        }
    }
    spec.get("template").immutable(&allowed);
    for field in
        ["selector", "completionMode", "podFailurePolicy", "backoffLimitPerIndex", "managedBy", "successPolicy"]
    {
        spec.get(field).immutable(&was[field]);
    }
}

/// The parts of the template that may change while a Job waits, beside its node affinity.
const PLACEMENT: [(&str, &str); 5] = [
    ("metadata", "annotations"),
    ("metadata", "labels"),
    ("spec", "nodeSelector"),
    ("spec", "schedulingGates"),
    ("spec", "tolerations"),
];
