//! The Build controller: runs the pod of each Build when its turn has come, and takes the Build's phase from that
//! pod's.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use towtank_model::api::{Pod, set_condition};
use towtank_model::{Json, Key, Kind, Meta, Object, OwnerReference, Reason, Result, Status, Str, format_str, json};

use super::{BUILD, BY_CONFIG, base_of, config_of, is_over, phase_of, policy, settings_of};
use crate::openshift::images::{STREAM, history, push, repository, resolve, stream_and_tag};
use crate::openshift::{Objects, cache_of};
use crate::runtime::{Cache, Context, Delta, Purpose, Queue, Recorder, Setup, Severity, Tolerate};

/// A label and an annotation of its pod.
const BUILD_NAME: &str = "openshift.io/build.name";
const DEADLINE_SECONDS: i64 = 7 * 24 * 3600;
/// How soon it looks again at a pod that the server has and the cache lacks.
const LAG: Duration = Duration::from_secs(1);

/// A phase, with its reason and its message.
type State = [&'static str; 3];

const CANCELLED: State = ["Cancelled", "CancelledBuild", "The build was cancelled by the user."];
const FAILED: State = ["Failed", "GenericBuildFailed", "Generic Build failure - check logs for details."];
const NO_BASE: State = ["New", "InvalidImageReference", "Referenced image could not be resolved."];
const NO_OUTPUT: State = ["New", "InvalidOutputReference", "Output image could not be resolved."];
const NO_POD: State = ["New", "CannotCreateBuildPod", "Failed creating build pod."];
const NOT_PUSHED: State = ["Failed", "PushImageToRegistryFailed", "Failed to push the image to the registry."];
const POD_DELETED: State =
    ["Error", "BuildPodDeleted", "The pod for this build was deleted before the build completed."];
const POD_EXISTS: State =
    ["Error", "BuildPodExists", "The pod for this build already exists and is older than the build."];

struct Builds {
    cx: Context,
    builds: Objects,
    streams: Objects,
    pods: Cache<Pod>,
    queue: Queue,
    events: Recorder,
}

pub(in crate::openshift) fn start(setup: &Setup) {
    let this = Rc::new(Builds {
        cx: setup.context(),
        builds: cache_of(setup, *BUILD),
        streams: cache_of(setup, *STREAM),
        pods: setup.cache(),
        queue: Queue::new(setup),
        events: Recorder::new(setup, "build-controller"),
    });
    setup.on_kind(*BUILD, &this, |this, delta: Delta<Arc<Object>>| {
        this.queue.add(&delta.object().key);
        this.wake_new(&this.siblings_of(delta.object()));
    });
    setup.on_kind(*STREAM, &this, |this, _: Delta<Arc<Object>>| this.wake_new(&this.builds.all()));
    setup.on(&this, |this, delta: Delta<Pod>| {
        let pod = delta.object();
        pod.annotations.get_str(BUILD_NAME).inspect(|name| this.queue.add(&pod.key.sibling(*name)));
    });
    setup.run(&this, &this.queue, 5, Builds::sync);
}

fn pod_key(build: &Object) -> Key {
    build.key.sibling(format_str!("{}-build", build.key.name))
}

/// The stream and the tag that its image goes to, unless that goes elsewhere.
fn output_of(build: &Object) -> Option<(Key, &str)> {
    let to = &build.body["spec"]["output"]["to"];
    (to["kind"].str() == "ImageStreamTag").then(|| stream_and_tag(to, &build.key.namespace))
}

/// Nothing is built, so the UID stands for the content.
fn digest_of(build: &Object) -> Str {
    format_str!("sha256:{}", build.uid.replace('-', "").repeat(2))
}

fn build_pod(build: &Object) -> Object {
    let spec = &build.body["spec"];
    let name = match spec["strategy"]["type"].str() {
        "Source" => "sti-build",
        "Custom" => "custom-build",
        _ => "docker-build",
    };
    let owner = OwnerReference { block_owner_deletion: None, ..build.controller_reference() };
    let mut meta = Meta { owner_references: [owner].into(), ..Meta::named(pod_key(build)) };
    meta.annotations.insert(BUILD_NAME, &build.key.name);
    meta.labels.insert(BUILD_NAME, &build.key.name[..build.key.name.floor_char_boundary(63)]);
    let secrets = [
        ("source", spec.at("source.sourceSecret.name")),
        ("pull", &spec["strategy"][settings_of(build).unwrap_or_default()]["pullSecret"]["name"]),
        ("push", spec.at("output.pushSecret.name")),
    ];
    let secrets = || secrets.iter().filter(|(_, name)| !name.is_zero());
    let mounts =
        secrets().map(|(it, _)| json! { "mountPath": format!("/var/run/secrets/openshift.io/{it}"), "name": *it });
    let volumes = secrets().map(|(it, name)| json! { "name": *it, "secret": json! { "secretName": *name } });
    let container = json! {
        "image": "openshift/origin-docker-builder:v4",
        "name": name,
        "resources": &spec["resources"],
        "volumeMounts": Json::from_iter(mounts),
    };
    let spec = json! {
        "activeDeadlineSeconds": spec["completionDeadlineSeconds"].as_int().unwrap_or(DEADLINE_SECONDS),
        "containers": [container],
        "nodeSelector": &spec["nodeSelector"],
        "restartPolicy": "Never",
        "serviceAccountName": spec["serviceAccount"].as_str().unwrap_or("builder"),
        "volumes": Json::from_iter(volumes),
    };
    Object::new(Kind::POD, meta, json! { "spec": spec })
}

impl Builds {
    fn siblings_of(&self, build: &Object) -> Vec<Arc<Object>> {
        let config = config_of(build);
        if config.name.is_empty() { Vec::new() } else { self.builds.grouped(BY_CONFIG, &config) }
    }

    fn wake_new(&self, builds: &[Arc<Object>]) {
        builds.iter().filter(|it| phase_of(it) == "New").for_each(|it| self.queue.add(&it.key));
    }

    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(build) = self.builds.get(key).filter(|it| !it.is_deleting()) else { return Ok(()) };
        let status = &build.body["status"];
        let hindrance = (!matches!(phase_of(&build), "Complete" | "Cancelled")).then(|| {
            format!("it is {}. {}", phase_of(&build), status["message"].str()).trim_end_matches(['.', ' ']).into()
        });
        self.cx.host.note_hindrance(&build, hindrance);
        if is_over(&build) {
            return Ok(());
        } else if status["cancelled"].is_true() {
            self.cx.client_for(&build).delete(&build_pod(&build)).await.tolerate(Reason::NotFound)?;
            return self.report(&build, CANCELLED).await;
        }
        let state = match self.find_pod(&build).await? {
            None if phase_of(&build) == "New" => return self.begin(&build).await,
            None => POD_DELETED,
            Some(pod) if pod.is_controlled_by(&build) => self.state_by(&pod, &build).await?,
            Some(pod) if pod.annotations.contains_key(BUILD_NAME) && pod.controller().is_some() => {
                return Err(Status::new(Reason::AlreadyExists, format!("{} is of an earlier Build", *pod)));
            }
            Some(_) => POD_EXISTS,
        };
        self.report(&build, state).await
    }

    /// That a pod is gone is not taken on the word of a cache, which may not have heard of it yet.
    async fn find_pod(&self, build: &Object) -> Result<Option<Pod>> {
        let cached = self.pods.get(&pod_key(build));
        if cached.is_some() || phase_of(build) == "New" {
            return Ok(cached);
        }
        let live = self.cx.client().get::<Pod>(&pod_key(build)).await.tolerate(Reason::NotFound)?;
        Ok(live.inspect(|_| self.queue.add_at(&build.key, self.cx.now() + LAG, Purpose::Retry)))
    }

    async fn begin(&self, build: &Arc<Object>) -> Result<()> {
        let siblings = self.siblings_of(build);
        for earlier in policy::superseded(build, &siblings) {
            let mut cancelled = Object::clone(earlier);
            cancelled.body["status"].set("cancelled", true);
            self.cx.client().update(cancelled).await?;
        }
        let base = base_of(build);
        if !policy::may_start(build, &siblings) {
            return Ok(());
        } else if base.is_set() && resolve(base, &build.key.namespace, |key| self.streams.get(key)).is_none() {
            return self.report(build, NO_BASE).await;
        } else if output_of(build).is_some_and(|(stream, _)| self.streams.get(&stream).is_none()) {
            return self.report(build, NO_OUTPUT).await;
        }
        match self.cx.client_for(build).create(build_pod(build)).await {
            Ok(_) => self.report(build, ["Pending", "", ""]).await,
            Err(why) if why.is(Reason::AlreadyExists) => Err(why),
            Err(why) => {
                self.events.record(
                    build,
                    Severity::Warning,
                    "FailedCreate",
                    format!("Error creating build pod: {}", why.message),
                );
                self.report(build, NO_POD).await.and(Err(why))
            }
        }
    }

    async fn state_by(&self, pod: &Pod, build: &Object) -> Result<State> {
        Ok(match pod.status().phase() {
            "Succeeded" if self.push_image(build).await? => ["Complete", "", ""],
            "Succeeded" => NOT_PUSHED,
            "Failed" if pod.is_deleting() => POD_DELETED,
            "Failed" => FAILED,
            "Pending" if phase_of(build) != "Running" => ["Pending", "", ""],
            _ => ["Running", "", ""],
        })
    }

    /// Does what the pod would have done. Returns whether the image has a place to go.
    async fn push_image(&self, build: &Object) -> Result<bool> {
        let Some((key, tag)) = output_of(build) else { return Ok(true) };
        let client = self.cx.client();
        let Some(stream) = client.get_any(*STREAM, &key).await.tolerate(Reason::NotFound)? else { return Ok(false) };
        let image = format_str!("{}@{}", repository(&key), digest_of(build));
        // A second try must not put it above the image of a later Build.
        if history(&stream, tag).iter().all(|it| it["dockerImageReference"].str() != image) {
            let mut pushed = Arc::unwrap_or_clone(stream);
            push(&mut pushed, tag, &image, self.cx.now());
            client.update_status(pushed).await?;
        }
        Ok(true)
    }

    async fn report(&self, build: &Arc<Object>, [phase, reason, message]: State) -> Result<()> {
        let old = &build.body["status"];
        if (old["phase"].str(), old["reason"].str()) == (phase, reason) {
            return Ok(());
        }
        let now = self.cx.now();
        let mut changed = Object::clone(build);
        let status = &mut changed.body["status"];
        [("phase", phase), ("reason", reason), ("message", message)].into_iter().for_each(|(field, value)| {
            status.set(field, Json::unless_zero(value));
        });
        for (kind, holds) in [(old["phase"].str(), "False"), (phase, "True")] {
            set_condition(status, json! { "lastUpdateTime": now, "status": holds, "type": kind }, now);
        }
        status.set_default("startTimestamp", (!matches!(phase, "New" | "Pending")).then_some(now));
        if let Some((stream, tag)) = output_of(build).filter(|_| phase != "New") {
            status.set("outputDockerImageReference", format_str!("{}:{tag}", repository(&stream)));
            status.set(
                "output",
                (phase == "Complete").then(|| json! { "to": json! { "imageDigest": digest_of(build) } }),
            );
        }
        if is_over(&changed) {
            changed.body["status"].set("completionTimestamp", now);
        }
        if phase != "New" {
            changed.annotations.insert("openshift.io/build.pod-name", pod_key(build).name);
        }
        self.cx.client_for(build).update(changed).await.map(drop)
    }
}
