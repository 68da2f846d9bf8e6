//! Writes that wait for a webhook while other requests are served.

use base64::Engine;

use super::*;
use crate::http::Response;
use crate::{Body, Config, Key, Kind, Meta, Patch, Reason, Subresource, UserInfo, json};

const NOW: Time = Time::from_unix_seconds(1_700_000_000);
const MUTATING: Kind = Kind::MUTATING_WEBHOOKS;
const VALIDATING: Kind = Kind::VALIDATING_WEBHOOKS;
const POD: &str = r#"{"metadata": {"generateName": "web-"}, "spec": {"containers": [{"name": "app", "image": "a"}]}}"#;

/// A request that waits.
struct Asked {
    webhook: Str,
    review: Json,
    rest: Continuation,
}

/// Its resources and its operations are separated by spaces.
fn webhook(name: &str, phase: Kind, resources: &str, operations: &str) -> (Kind, Json) {
    let [resources, operations] = [resources, operations].map(|words| Json::from_iter(words.split(' ')));
    let webhook = json! {
        "admissionReviewVersions": ["v1"],
        "clientConfig": json! { "url": "https://127.0.0.1" },
        "name": format!("{name}.example.com"),
        "rules": [json! { "apiGroups": ["*"], "apiVersions": ["*"], "operations": operations, "resources": resources }],
        "sideEffects": "None",
    };
    (phase, webhook)
}

fn with_policy((phase, webhook): (Kind, Json), failure_policy: &str) -> (Kind, Json) {
    (phase, webhook.with("failurePolicy", failure_policy))
}

fn server_with(webhooks: impl IntoIterator<Item = (Kind, Json)>) -> Server {
    let config = Config { dials_loopback: true, ..Config::default() };
    let mut server = Server::with_config(config.into(), Rng::with_seed(1), NOW);
    for (phase, webhook) in webhooks {
        let meta = Meta::named(Key::cluster(webhook["name"].to_str()));
        server.handle(Request::create(Object::new(phase, meta, json! { "webhooks": [webhook] })), NOW).unwrap();
    }
    server
}

fn key(name: &str) -> Key {
    Key::new("default", name)
}

fn create(kind: Kind, text: &str) -> Request {
    Request::new(kind, key(""), Action::Create(Body::Json(text.parse().unwrap())))
}

fn config_map(name: &str) -> Request {
    create(Kind::CONFIG_MAP, &format!(r#"{{"metadata": {{"name": "{name}"}}}}"#))
}

fn patch(kind: Kind, name: &str, text: &str) -> Request {
    Request::new(kind, key(name), Action::Patch(Patch::Merge(text.parse().unwrap())))
}

fn delete(kind: Kind, name: &str) -> Request {
    Request::new(kind, key(name), Action::Delete(Box::default()))
}

fn allowed() -> Json {
    json! { "allowed": true }
}

fn patching(operations: &str) -> Json {
    allowed().with("patchType", "JSONPatch").with("patch", base64::engine::general_purpose::STANDARD.encode(operations))
}

fn denied() -> Json {
    json! { "allowed": false, "status": json! { "code": 403, "message": "not today" } }
}

impl Asked {
    fn at(&self, path: &str) -> Json {
        self.review["request"].at(path).clone()
    }

    fn answer(self, server: &mut Server, response: Json) -> Progress {
        let review = self.review.clone().with("response", response.with("uid", self.at("uid")));
        server.resume(self.rest, Ok(Response::new(review.to_string().into())), NOW)
    }
}

#[track_caller]
fn suspended(progress: Progress) -> Asked {
    match progress {
        Progress::CallOut(call_out, rest) => Asked { webhook: call_out.webhook, review: call_out.review, rest },
        Progress::Done(reply) => panic!("no webhook was asked: {reply:?}"),
    }
}

#[track_caller]
fn done(progress: Progress) -> Result<Reply> {
    match progress {
        Progress::CallOut(call_out, _) => panic!("a webhook was asked: {call_out:?}"),
        Progress::Done(reply) => reply,
    }
}

#[track_caller]
fn written(progress: Progress) -> Arc<Object> {
    done(progress).unwrap().object().unwrap().clone()
}

/// Serves a request that one webhook is asked about.
#[track_caller]
fn answered(server: &mut Server, request: Request, response: Json) -> Progress {
    suspended(server.begin(request, NOW)).answer(server, response)
}

#[test]
fn a_call_out_is_answered_after_other_requests_and_what_it_showed_is_stored() {
    let server = &mut server_with([webhook("check", VALIDATING, "pods", "CREATE")]);
    let mut request = create(Kind::POD, POD);
    request.user = UserInfo::of_account(&Key::new("shop", "operator")).into();
    let before = server.resource_version();
    let first = suspended(server.begin(request, NOW));
    assert_eq!(first.at("userInfo.username").str(), "system:serviceaccount:shop:operator");
    assert_eq!(server.resource_version(), before);

    written(server.begin(config_map("between"), NOW));
    let overtaker = written(answered(server, create(Kind::POD, POD), allowed()));

    let shown = first.at("object");
    let pod = written(first.answer(server, allowed()));
    assert_eq!(pod.resource_version, overtaker.resource_version + 1);
    let mut stored = pod.to_json("v1");
    stored["metadata"].set("resourceVersion", Json::Null);
    assert_eq!(stored, shown);
}

#[test]
fn each_webhook_sees_the_patches_before_it_with_defaults_and_the_built_in_plugins_run_again() {
    let phases = [("check", VALIDATING), ("inject", MUTATING), ("label", MUTATING)];
    let server = &mut server_with(phases.map(|(name, phase)| webhook(name, phase, "pods", "CREATE")));
    let sidecar = |asked: &Asked| asked.at("object.spec.containers").items()[1].clone();

    let inject = suspended(server.begin(create(Kind::POD, POD), NOW));
    assert_eq!((inject.webhook.as_str(), inject.at("name")), ("inject.example.com", Json::Null));
    let added = r#"[{"op": "add", "path": "/spec/containers/-", "value": {"name": "proxy", "image": "p:1"}}]"#;
    let label = suspended(inject.answer(server, patching(added)));
    assert_eq!(label.webhook, "label.example.com");
    assert_eq!(sidecar(&label)["imagePullPolicy"].str(), "IfNotPresent");
    let check = suspended(label.answer(server, allowed()));
    assert_eq!(sidecar(&check)["volumeMounts"].items().len(), 1);

    let pod = written(check.answer(server, allowed()));
    assert_eq!(["volumes", "tolerations"].map(|list| pod.body["spec"][list].items().len()), [1, 2]);
}

#[test]
fn what_a_patch_makes_is_validated_and_a_bad_patch_fails_whatever_the_policy() {
    let server = &mut server_with([with_policy(webhook("m", MUTATING, "configmaps", "CREATE"), "Ignore")]);
    let mut outcome = |operations| done(answered(server, config_map("a"), patching(operations)));
    let rename = r#"[{"op": "add", "path": "/metadata/name", "value": "NOT A NAME"}]"#;
    assert!(outcome(rename).unwrap_err().is(Reason::Invalid));
    assert!(outcome(r#"[{"op": "remove", "path": "/no/such"}]"#).unwrap_err().is(Reason::InternalError));
    assert!(outcome(r#"[{"op": "add", "path": "/data", "value": 7}]"#).unwrap_err().is(Reason::InternalError));
    assert!(outcome("[]").is_ok());
}

#[test]
fn a_denial_always_refuses_and_a_failure_only_under_that_policy() {
    for (policy, expected) in [("Fail", Some(500)), ("Ignore", None)] {
        let server = &mut server_with([with_policy(webhook("v", VALIDATING, "configmaps", "CREATE"), policy)]);
        assert_eq!(done(answered(server, config_map("a"), denied())).unwrap_err().code, 403);

        let unreachable = server.handle(config_map("b"), NOW);
        let malformed = done(answered(server, config_map("c"), patching("[]")));
        assert_eq!([unreachable, malformed].map(|reply| reply.err().map(|status| status.code)), [expected; 2]);
    }
}

#[test]
fn a_write_whose_object_changed_meanwhile_is_asked_about_again_or_conflicts() {
    for phase in [MUTATING, VALIDATING] {
        let server = &mut server_with([webhook("w", phase, "configmaps", "UPDATE")]);
        let original = written(server.begin(config_map("a"), NOW));
        let slow = suspended(server.begin(patch(Kind::CONFIG_MAP, "a", r#"{"data": {"slow": "1"}}"#), NOW));
        let update = suspended(server.begin(Request::update(Object::clone(&original)), NOW));
        written(answered(server, patch(Kind::CONFIG_MAP, "a", r#"{"data": {"quick": "1"}}"#), allowed()));

        assert!(done(update.answer(server, allowed())).unwrap_err().is(Reason::Conflict));
        let again = suspended(slow.answer(server, allowed()));
        assert_eq!(again.at("oldObject.data.quick").str(), "1");
        assert_eq!(written(again.answer(server, allowed())).body["data"].map().len(), 2);
    }
}

#[test]
fn when_the_name_is_taken_meanwhile_a_create_fails_and_an_apply_becomes_an_update() {
    let server = &mut server_with([webhook("v", VALIDATING, "configmaps", "CREATE UPDATE")]);
    let configuration = r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}"#.parse().unwrap();
    let apply = Request::new(Kind::CONFIG_MAP, key("a"), Action::Patch(Patch::Apply { configuration, force: false }));
    let apply = suspended(server.begin(apply, NOW));
    let create = suspended(server.begin(config_map("a"), NOW));
    written(answered(server, config_map("a"), allowed()));

    assert!(done(create.answer(server, allowed())).unwrap_err().is(Reason::AlreadyExists));
    assert_eq!(apply.at("operation").str(), "CREATE");
    assert_eq!(suspended(apply.answer(server, allowed())).at("operation").str(), "UPDATE");
}

#[test]
fn an_update_does_not_bring_back_what_was_deleted_meanwhile() {
    let server = &mut server_with([webhook("v", VALIDATING, "configmaps", "UPDATE")]);
    written(server.begin(config_map("a"), NOW));
    let asked = suspended(server.begin(patch(Kind::CONFIG_MAP, "a", r#"{"data": {"k": "v"}}"#), NOW));
    written(server.begin(delete(Kind::CONFIG_MAP, "a"), NOW));
    assert!(done(asked.answer(server, allowed())).unwrap_err().is(Reason::NotFound));
}

#[test]
fn a_delete_shows_the_old_object_and_is_asked_about_again_if_that_changed() {
    let server = &mut server_with([webhook("m", MUTATING, "configmaps", "DELETE")]);
    written(server.begin(config_map("a"), NOW));
    let meddling = patching(r#"[{"op": "add", "path": "/data", "value": {}}]"#);
    assert!(done(answered(server, delete(Kind::CONFIG_MAP, "a"), meddling)).unwrap_err().is(Reason::InternalError));

    let first = suspended(server.begin(delete(Kind::CONFIG_MAP, "a"), NOW));
    assert_eq!((first.at("operation").str(), first.at("object")), ("DELETE", Json::Null));
    written(server.begin(patch(Kind::CONFIG_MAP, "a", r#"{"data": {"k": "v"}}"#), NOW));
    let second = suspended(first.answer(server, allowed()));
    assert_eq!(second.at("oldObject.data.k").str(), "v");
    assert!(matches!(done(second.answer(server, allowed())), Ok(Reply::Gone(_))));
}

#[test]
fn a_collection_is_asked_about_object_by_object() {
    let server = &mut server_with([webhook("v", VALIDATING, "configmaps", "DELETE")]);
    for name in ["a", "b", "c", "d"] {
        written(server.begin(config_map(name), NOW));
    }
    let all = || Request::new(Kind::CONFIG_MAP, key(""), Action::DeleteCollection(Box::default()));
    let mut asked = suspended(server.begin(all(), NOW));
    written(answered(server, delete(Kind::CONFIG_MAP, "b"), allowed()));
    for name in ["c", "d"] {
        asked = suspended(asked.answer(server, allowed()));
        assert_eq!(asked.at("oldObject.metadata.name").str(), name);
    }
    assert!(done(asked.answer(server, denied())).unwrap_err().is(Reason::Forbidden));

    let Ok(Reply::List(page)) = done(answered(server, all(), allowed())) else { panic!("not a list") };
    assert_eq!(page.items.len(), 1);
    assert_eq!(server.peek_all(Kind::CONFIG_MAP, "").count(), 0);
}

#[test]
fn a_suspended_service_holds_its_address_and_port_until_it_is_abandoned() {
    let server = &mut server_with([webhook("v", VALIDATING, "services", "CREATE")]);
    let service = |name: &str, address: &str, port: u32| {
        let spec =
            format!(r#""type": "NodePort", "clusterIP": "{address}", "ports": [{{"port": 80, "nodePort": {port}}}]"#);
        create(Kind::SERVICE, &format!(r#"{{"metadata": {{"name": "{name}"}}, "spec": {{{spec}}}}}"#))
    };
    let abandoned = suspended(server.begin(service("first", "10.96.0.9", 30009), NOW));
    for rival in [service("rival", "10.96.0.9", 30010), service("rival", "10.96.0.10", 30009)] {
        assert!(done(server.begin(rival, NOW)).unwrap_err().message.contains("already allocated"));
    }
    drop(abandoned);
    written(answered(server, service("rival", "10.96.0.9", 30009), allowed()));
}

#[test]
fn a_quota_is_charged_once_when_the_write_commits() {
    let server = &mut server_with([MUTATING, VALIDATING].map(|phase| webhook("w", phase, "pods", "CREATE")));
    let quota = create(Kind::RESOURCE_QUOTA, r#"{"metadata": {"name": "q"}, "spec": {"hard": {"pods": "1"}}}"#);
    written(server.begin(quota, NOW));
    let counted = patch(Kind::RESOURCE_QUOTA, "q", r#"{"status": {"hard": {"pods": "1"}, "used": {"pods": "0"}}}"#);
    written(server.begin(counted.on(Subresource::Status), NOW));
    let used =
        |server: &Server| server.peek(Kind::RESOURCE_QUOTA, &key("q")).unwrap().body.at("status.used.pods").to_str();

    let [refused, first, second] = [(); 3].map(|()| suspended(answered(server, create(Kind::POD, POD), allowed())));
    done(refused.answer(server, denied())).unwrap_err();
    assert_eq!(used(server), "0");
    written(first.answer(server, allowed()));
    assert!(done(second.answer(server, allowed())).unwrap_err().message.contains("exceeded quota"));
    assert_eq!(used(server), "1");
}

#[test]
fn a_webhook_for_a_subresource_sees_and_changes_only_that() {
    let resources = "replicationcontrollers/scale replicationcontrollers/status";
    let server = &mut server_with([webhook("m", MUTATING, resources, "UPDATE")]);
    let template = r#"{"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "app", "image": "a"}]}}"#;
    let manifest = format!(r#"{{"metadata": {{"name": "rc"}}, "spec": {{"template": {template}}}}}"#);
    written(server.begin(create(Kind::REPLICATION_CONTROLLER, &manifest), NOW));
    let change = |text| patch(Kind::REPLICATION_CONTROLLER, "rc", text);
    written(server.begin(change(r#"{"spec": {"replicas": 2}}"#), NOW));
    let cap = || patching(r#"[{"op": "add", "path": "/spec/replicas", "value": 5}]"#);

    let status = written(answered(server, change(r#"{"status": {"replicas": 1}}"#).on(Subresource::Status), cap()));
    assert_eq!(["spec.replicas", "status.replicas"].map(|path| status.body.at(path).int()), [2, 1]);

    let asked = suspended(server.begin(change(r#"{"spec": {"replicas": 9}}"#).on(Subresource::Scale), NOW));
    assert_eq!(asked.at("object.kind").str(), "Scale");
    assert_eq!(written(asked.answer(server, cap())).body.at("spec.replicas").int(), 5);
}

#[test]
fn an_eviction_is_a_create_of_its_own_and_no_delete() {
    let webhooks = [webhook("e", VALIDATING, "pods/eviction", "CREATE"), webhook("d", VALIDATING, "pods", "DELETE")];
    let server = &mut server_with(webhooks);
    let pod = written(server.begin(create(Kind::POD, POD), NOW));
    let body = create(Kind::POD, &format!(r#"{{"metadata": {{"name": "{}"}}}}"#, pod.key.name));
    let asked = suspended(server.begin(Request { key: pod.key.clone(), ..body }.on(Subresource::Eviction), NOW));
    assert_eq!(asked.at("object.kind").str(), "Eviction");
    written(asked.answer(server, allowed()));
    assert!(server.peek(Kind::POD, &pod.key).is_none());
}

#[test]
fn a_create_does_not_outlive_its_definition() {
    let server = &mut server_with([webhook("v", VALIDATING, "widgets", "CREATE DELETE")]);
    let definition = r#"{"metadata": {"name": "widgets.example.com"}, "spec": {
        "group": "example.com", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}]
    }}"#;
    written(server.begin(create(crate::crd::DEFINITION, definition), NOW));
    let kind = server.registry().spelled("widgets").unwrap().kind;
    let widget = |name| {
        create(
            kind,
            &format!(r#"{{"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {{"name": "{name}"}}}}"#),
        )
    };
    written(answered(server, widget("early"), allowed()));
    let late = suspended(server.begin(widget("late"), NOW));
    written(server.begin(delete(crate::crd::DEFINITION, "widgets.example.com"), NOW));
    assert!(done(late.answer(server, allowed())).unwrap_err().is(Reason::NotFound));
    assert_eq!(server.peek_all(kind, "").count(), 0);
}
