//! Writes that wait for a webhook while other requests are served.

use super::*;
use crate::Operation::{Create, Delete, Update};
use crate::Phase::{Mutating, Validating};
use crate::{DeleteOptions, FailurePolicy, Key, Operation, Rng, Subresource, User};

const NOW: Time = Time::from_unix_seconds(1_700_000_000);
const ALLOWED: Answer = Answer::Allowed { patch: None };
const POD: &str = r#"{"metadata": {"generateName": "web-"}, "spec": {"containers": [{"name": "app", "image": "a"}]}}"#;

fn webhook(name: &str, phase: Phase, kind: Kind, operations: &[Operation]) -> Webhook {
    let operations = operations.to_vec();
    Webhook {
        name: name.into(),
        phase,
        kind,
        subresource: Subresource::None,
        operations,
        failure_policy: FailurePolicy::Fail,
    }
}

fn server_with(webhooks: impl IntoIterator<Item = Webhook>) -> Server {
    let mut server = Server::new(Rng::with_seed(1), NOW);
    webhooks.into_iter().for_each(|webhook| server.add_webhook(webhook));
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
    Request::new(kind, key(name), Action::Delete(DeleteOptions::default()))
}

fn patching(operations: &str) -> Answer {
    Answer::Allowed { patch: Some(operations.parse().unwrap()) }
}

fn denied() -> Answer {
    Answer::Denied { code: 403, message: "not today".into() }
}

#[track_caller]
fn suspended(progress: Progress) -> (CallOut, Continuation) {
    match progress {
        Progress::CallOut(call_out, continuation) => (*call_out, continuation),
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
fn answered(server: &mut Server, request: Request, answer: Answer) -> Progress {
    let (_, continuation) = suspended(server.begin(request, NOW));
    server.resume(continuation, answer, NOW)
}

#[test]
fn a_call_out_is_answered_after_other_requests_and_what_it_showed_is_stored() {
    let mut server = server_with([webhook("check", Validating, Kind::POD, &[Create])]);
    let mut request = create(Kind::POD, POD);
    request.user = User::service_account("shop", "operator");
    let before = server.resource_version();
    let (first, first_rest) = suspended(server.begin(request, NOW));
    assert_eq!((first.webhook.as_str(), first.operation, &first.old_object), ("check", Create, &None));
    assert_eq!(first.user.name, "system:serviceaccount:shop:operator");
    assert_eq!(first.user.groups, ["system:serviceaccounts", "system:serviceaccounts:shop", "system:authenticated"]);
    assert_eq!(server.resource_version(), before);

    written(server.begin(config_map("between"), NOW));
    let overtaker = written(answered(&mut server, create(Kind::POD, POD), ALLOWED));

    let pod = written(server.resume(first_rest, ALLOWED, NOW.plus_seconds(5)));
    assert_eq!(pod.resource_version, overtaker.resource_version + 1);
    assert_eq!(pod.key, first.key);
    let mut stored = pod.to_json("v1");
    stored["metadata"].set("resourceVersion", Json::Null);
    assert_eq!(Some(stored), first.object);
}

#[test]
fn each_webhook_sees_the_patches_before_it_with_defaults_and_the_built_in_plugins_run_again() {
    let phases = [("check", Validating), ("inject", Mutating), ("label", Mutating)];
    let mut server = server_with(phases.map(|(name, phase)| webhook(name, phase, Kind::POD, &[Create])));
    let sidecar = |call_out: &CallOut| call_out.object.as_ref().unwrap().at("spec.containers").items()[1].clone();

    let (inject, rest) = suspended(server.begin(create(Kind::POD, POD), NOW));
    assert_eq!((inject.webhook.as_str(), inject.key.name.as_str()), ("inject", ""));
    let added = r#"[{"op": "add", "path": "/spec/containers/-", "value": {"name": "proxy", "image": "p:1"}}]"#;
    let (label, rest) = suspended(server.resume(rest, patching(added), NOW));
    assert_eq!(label.webhook, "label");
    assert_eq!(sidecar(&label)["imagePullPolicy"].str(), "IfNotPresent");
    let (check, rest) = suspended(server.resume(rest, ALLOWED, NOW));
    assert_eq!(sidecar(&check)["volumeMounts"].items().len(), 1);

    let pod = written(server.resume(rest, ALLOWED, NOW));
    assert_eq!(["volumes", "tolerations"].map(|list| pod.body["spec"][list].items().len()), [1, 2]);
}

#[test]
fn what_a_patch_makes_is_validated_and_a_bad_patch_fails_whatever_the_policy() {
    let lenient =
        Webhook { failure_policy: FailurePolicy::Ignore, ..webhook("m", Mutating, Kind::CONFIG_MAP, &[Create]) };
    let mut server = server_with([lenient]);
    let mut outcome = |operations| done(answered(&mut server, config_map("a"), patching(operations)));
    let rename = r#"[{"op": "add", "path": "/metadata/name", "value": "NOT A NAME"}]"#;
    assert!(outcome(rename).unwrap_err().is(Reason::Invalid));
    assert!(outcome(r#"[{"op": "remove", "path": "/no/such"}]"#).unwrap_err().is(Reason::InternalError));
    assert!(outcome(r#"[{"op": "add", "path": "/data", "value": 7}]"#).unwrap_err().is(Reason::InternalError));
    assert!(outcome("[]").is_ok());
}

#[test]
fn a_denial_always_refuses_and_a_failure_only_under_that_policy() {
    for failure_policy in [FailurePolicy::Fail, FailurePolicy::Ignore] {
        let mut server =
            server_with([Webhook { failure_policy, ..webhook("v", Validating, Kind::CONFIG_MAP, &[Create]) }]);
        let denial = done(answered(&mut server, config_map("a"), denied())).unwrap_err();
        assert_eq!((denial.code, &*denial.message), (403, r#"admission webhook "v" denied the request: not today"#));

        let unreachable = server.handle(config_map("b"), NOW);
        let malformed = done(answered(&mut server, config_map("c"), patching("[]")));
        let expected = (failure_policy == FailurePolicy::Fail).then_some(500);
        assert_eq!([unreachable, malformed].map(|reply| reply.err().map(|status| status.code)), [expected; 2]);
    }
}

#[test]
fn a_write_whose_object_changed_meanwhile_is_asked_about_again_or_conflicts() {
    for phase in [Mutating, Validating] {
        let mut server = server_with([webhook("w", phase, Kind::CONFIG_MAP, &[Update])]);
        let original = written(server.begin(config_map("a"), NOW));
        let (_, patch_rest) = suspended(server.begin(patch(Kind::CONFIG_MAP, "a", r#"{"data": {"slow": "1"}}"#), NOW));
        let (_, update_rest) = suspended(server.begin(Request::update(Object::clone(&original)), NOW));
        written(answered(&mut server, patch(Kind::CONFIG_MAP, "a", r#"{"data": {"quick": "1"}}"#), ALLOWED));

        assert!(done(server.resume(update_rest, ALLOWED, NOW)).unwrap_err().is(Reason::Conflict));
        let (again, patch_rest) = suspended(server.resume(patch_rest, ALLOWED, NOW));
        assert_eq!(again.old_object.unwrap().at("data.quick").str(), "1");
        assert_eq!(written(server.resume(patch_rest, ALLOWED, NOW)).body["data"].map().len(), 2);
    }
}

#[test]
fn when_the_name_is_taken_meanwhile_a_create_fails_and_an_apply_becomes_an_update() {
    let mut server = server_with([webhook("v", Validating, Kind::CONFIG_MAP, &[Create, Update])]);
    let configuration = r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}"#.parse().unwrap();
    let apply = Request::new(Kind::CONFIG_MAP, key("a"), Action::Patch(Patch::Apply { configuration, force: false }));
    let (first, apply_rest) = suspended(server.begin(apply, NOW));
    let (_, create_rest) = suspended(server.begin(config_map("a"), NOW));
    written(answered(&mut server, config_map("a"), ALLOWED));

    assert!(done(server.resume(create_rest, ALLOWED, NOW)).unwrap_err().is(Reason::AlreadyExists));
    let (second, _) = suspended(server.resume(apply_rest, ALLOWED, NOW));
    assert_eq!([first.operation, second.operation], [Create, Update]);
}

#[test]
fn an_update_does_not_bring_back_what_was_deleted_meanwhile() {
    let mut server = server_with([webhook("v", Validating, Kind::CONFIG_MAP, &[Update])]);
    written(server.begin(config_map("a"), NOW));
    let (_, rest) = suspended(server.begin(patch(Kind::CONFIG_MAP, "a", r#"{"data": {"k": "v"}}"#), NOW));
    written(server.begin(delete(Kind::CONFIG_MAP, "a"), NOW));
    assert!(done(server.resume(rest, ALLOWED, NOW)).unwrap_err().is(Reason::NotFound));
}

#[test]
fn a_delete_shows_the_old_object_and_is_asked_about_again_if_that_changed() {
    let mut server = server_with([webhook("m", Mutating, Kind::CONFIG_MAP, &[Delete])]);
    written(server.begin(config_map("a"), NOW));
    let meddling = patching(r#"[{"op": "add", "path": "/data", "value": {}}]"#);
    assert!(
        done(answered(&mut server, delete(Kind::CONFIG_MAP, "a"), meddling)).unwrap_err().is(Reason::InternalError)
    );

    let (first, rest) = suspended(server.begin(delete(Kind::CONFIG_MAP, "a"), NOW));
    assert_eq!((first.operation, first.object), (Delete, None));
    written(server.begin(patch(Kind::CONFIG_MAP, "a", r#"{"data": {"k": "v"}}"#), NOW));
    let (second, rest) = suspended(server.resume(rest, ALLOWED, NOW));
    assert_eq!(second.old_object.unwrap().at("data.k").str(), "v");
    assert!(matches!(done(server.resume(rest, ALLOWED, NOW)), Ok(Reply::Gone(_))));
}

#[test]
fn a_collection_is_asked_about_object_by_object() {
    let mut server = server_with([webhook("v", Validating, Kind::CONFIG_MAP, &[Delete])]);
    for name in ["a", "b", "c", "d"] {
        written(server.begin(config_map(name), NOW));
    }
    let all = || Request::new(Kind::CONFIG_MAP, key(""), Action::DeleteCollection(Box::default()));
    let (first, rest) = suspended(server.begin(all(), NOW));
    written(answered(&mut server, delete(Kind::CONFIG_MAP, "b"), ALLOWED));
    let (second, rest) = suspended(server.resume(rest, ALLOWED, NOW));
    let (third, rest) = suspended(server.resume(rest, ALLOWED, NOW));
    assert_eq!([first.key, second.key, third.key], ["a", "c", "d"].map(key));
    assert!(done(server.resume(rest, denied(), NOW)).unwrap_err().is(Reason::Forbidden));

    let Ok(Reply::List(page)) = done(answered(&mut server, all(), ALLOWED)) else { panic!("not a list") };
    assert_eq!(page.items.len(), 1);
    assert_eq!(server.peek_all(Kind::CONFIG_MAP, "").count(), 0);
}

#[test]
fn a_suspended_service_holds_its_address_and_port_until_it_is_abandoned() {
    let mut server = server_with([webhook("v", Validating, Kind::SERVICE, &[Create])]);
    let service = |name: &str, address: &str, port: u32| {
        let spec =
            format!(r#""type": "NodePort", "clusterIP": "{address}", "ports": [{{"port": 80, "nodePort": {port}}}]"#);
        create(Kind::SERVICE, &format!(r#"{{"metadata": {{"name": "{name}"}}, "spec": {{{spec}}}}}"#))
    };
    let (_, abandoned) = suspended(server.begin(service("first", "10.96.0.9", 30009), NOW));
    for rival in [service("rival", "10.96.0.9", 30010), service("rival", "10.96.0.10", 30009)] {
        assert!(done(server.begin(rival, NOW)).unwrap_err().message.contains("already allocated"));
    }
    drop(abandoned);
    written(answered(&mut server, service("rival", "10.96.0.9", 30009), ALLOWED));
}

#[test]
fn a_quota_is_charged_once_when_the_write_commits() {
    let mut server = server_with([Mutating, Validating].map(|phase| webhook("w", phase, Kind::POD, &[Create])));
    let quota = create(Kind::RESOURCE_QUOTA, r#"{"metadata": {"name": "q"}, "spec": {"hard": {"pods": "1"}}}"#);
    written(server.begin(quota, NOW));
    let counted = patch(Kind::RESOURCE_QUOTA, "q", r#"{"status": {"hard": {"pods": "1"}, "used": {"pods": "0"}}}"#);
    written(server.begin(counted.on(Subresource::Status), NOW));
    let used =
        |server: &Server| server.peek(Kind::RESOURCE_QUOTA, &key("q")).unwrap().body.at("status.used.pods").to_str();

    let [refused, first, second] =
        [(); 3].map(|()| suspended(answered(&mut server, create(Kind::POD, POD), ALLOWED)).1);
    done(server.resume(refused, denied(), NOW)).unwrap_err();
    assert_eq!(used(&server), "0");
    written(server.resume(first, ALLOWED, NOW));
    assert!(done(server.resume(second, ALLOWED, NOW)).unwrap_err().message.contains("exceeded quota"));
    assert_eq!(used(&server), "1");
}

#[test]
fn a_webhook_for_a_subresource_sees_and_changes_only_that() {
    let on = |subresource| Webhook { subresource, ..webhook("m", Mutating, Kind::REPLICATION_CONTROLLER, &[Update]) };
    let mut server = server_with([Subresource::Scale, Subresource::Status].map(on));
    let template = r#"{"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "app", "image": "a"}]}}"#;
    let manifest = format!(r#"{{"metadata": {{"name": "rc"}}, "spec": {{"template": {template}}}}}"#);
    written(server.begin(create(Kind::REPLICATION_CONTROLLER, &manifest), NOW));
    let change = |text| patch(Kind::REPLICATION_CONTROLLER, "rc", text);
    written(server.begin(change(r#"{"spec": {"replicas": 2}}"#), NOW));
    let cap = || patching(r#"[{"op": "add", "path": "/spec/replicas", "value": 5}]"#);

    let status =
        written(answered(&mut server, change(r#"{"status": {"replicas": 1}}"#).on(Subresource::Status), cap()));
    assert_eq!(["spec.replicas", "status.replicas"].map(|path| status.body.at(path).int()), [2, 1]);

    let (call_out, rest) = suspended(server.begin(change(r#"{"spec": {"replicas": 9}}"#).on(Subresource::Scale), NOW));
    assert_eq!(call_out.object.unwrap()["kind"].str(), "Scale");
    assert_eq!(written(server.resume(rest, cap(), NOW)).body.at("spec.replicas").int(), 5);
}

#[test]
fn an_eviction_is_a_create_of_its_own_and_no_delete() {
    let eviction = Webhook { subresource: Subresource::Eviction, ..webhook("e", Validating, Kind::POD, &[Create]) };
    let mut server = server_with([eviction, webhook("d", Validating, Kind::POD, &[Delete])]);
    let pod = written(server.begin(create(Kind::POD, POD), NOW));
    let body = create(Kind::POD, &format!(r#"{{"metadata": {{"name": "{}"}}}}"#, pod.key.name));
    let (call_out, rest) =
        suspended(server.begin(Request { key: pod.key.clone(), ..body }.on(Subresource::Eviction), NOW));
    assert_eq!(call_out.object.unwrap()["kind"].str(), "Eviction");
    written(server.resume(rest, ALLOWED, NOW));
    assert!(server.peek(Kind::POD, &pod.key).is_none());
}

#[test]
fn a_dry_run_is_asked_about_and_stores_nothing() {
    let mut server = server_with([webhook("v", Validating, Kind::CONFIG_MAP, &[Create])]);
    let mut request = config_map("a");
    request.options.dry_run = true;
    let (call_out, rest) = suspended(server.begin(request, NOW));
    assert!(call_out.dry_run);
    written(server.resume(rest, ALLOWED, NOW));
    assert!(server.peek(Kind::CONFIG_MAP, &key("a")).is_none());
}

#[test]
fn a_create_does_not_outlive_its_definition() {
    let mut server = server_with([]);
    let definition = r#"{"metadata": {"name": "widgets.example.com"}, "spec": {
        "group": "example.com", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}]
    }}"#;
    written(server.begin(create(crate::crd::DEFINITION, definition), NOW));
    let kind = server.registry().spelled("widgets").unwrap().kind;
    server.add_webhook(webhook("v", Validating, kind, &[Create, Delete]));
    let widget = |name| {
        create(
            kind,
            &format!(r#"{{"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {{"name": "{name}"}}}}"#),
        )
    };
    written(answered(&mut server, widget("early"), ALLOWED));
    let (_, rest) = suspended(server.begin(widget("late"), NOW));
    written(server.begin(delete(crate::crd::DEFINITION, "widgets.example.com"), NOW));
    assert!(done(server.resume(rest, ALLOWED, NOW)).unwrap_err().is(Reason::NotFound));
    assert_eq!(server.peek_all(kind, "").count(), 0);
}
