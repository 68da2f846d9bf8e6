//! Webhooks that operators serve.

use std::convert::Infallible;
use std::time::Duration;

use http_body_util::{BodyExt, Full};
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, WatchEvent};
use kube::core::admission::{AdmissionRequest, AdmissionResponse, AdmissionReview};
use kube::{Api, Client};
use serde_json::{Value, json};
use towtank::{Body, Cluster, Service, Test};

use crate::{assert_says, note, noted};

const NAME: &str = "guard.example.com";

fn guarded() -> Test {
    Test::new().operator("guard", async |_| ())
}

fn configuration(resource: &str) -> Value {
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "guard"},
        "webhooks": [{
            "name": NAME, "sideEffects": "None", "admissionReviewVersions": ["v1"], "timeoutSeconds": 7,
            "clientConfig": {"service": {"namespace": "default", "name": "guard", "path": "/check"}},
            "objectSelector": {"matchExpressions": [{"key": "exempt", "operator": "DoesNotExist"}]},
            "matchConditions": [{"name": "own", "expression": "!request.userInfo.username.endsWith('publisher')"}],
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]}],
        }],
    })
}

async fn no_secrets(review: AdmissionReview<DynamicObject>) -> AdmissionReview<DynamicObject> {
    let request: AdmissionRequest<_> = review.try_into().unwrap();
    let response = AdmissionResponse::from(&request);
    if request.name == "secret" { response.deny("not here") } else { response }.into_review()
}

fn map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}})
}

async fn refusal(cluster: &Cluster, name: &str) -> String {
    note(&cluster.client(), name, "").await.unwrap_err().to_string()
}

#[test]
fn a_function_judges_requests_and_steps() {
    let report = guarded().webhook("guard", NAME, no_secrets).expect_failure("test").run(async |cluster| {
        cluster.apply(&configuration("configmaps"));
        cluster.apply(&map("plain"));
        assert!(refusal(&cluster, "secret").await.contains("denied the request: not here"));
        cluster.apply(&map("secret"));
    });
    assert_says(&report, "the server refused this with 400");
}

#[test]
fn it_is_down_while_its_operator_is() {
    guarded().webhook("guard", "default/guard", no_secrets).run(async |cluster| {
        cluster.apply(&configuration("configmaps"));
        cluster.crash("guard");
        assert!(refusal(&cluster, "a").await.contains("connection refused"));
        cluster.start("guard");
        cluster.partition("guard", None);
        let began = cluster.now();
        assert!(refusal(&cluster, "a").await.contains("deadline exceeded"));
        assert_eq!(cluster.now().duration_since(began).unwrap().as_secs(), 7);
        cluster.repair("guard");
        note(&cluster.client(), "a", "").await.unwrap();
    });
}

/// It asks the server itself before it answers, and takes a second over that.
async fn calling_back(
    service: Service,
    request: http::Request<Body>,
) -> Result<http::Response<Full<&'static [u8]>>, Infallible> {
    assert_eq!(request.uri().path(), "/check");
    let review = serde_json::from_slice(&request.into_body().collect().await?.to_bytes()).unwrap();
    tokio::time::sleep(Duration::from_secs(1)).await;
    Api::<ConfigMap>::default_namespaced(Client::new(service, "default")).list(&Default::default()).await.unwrap();
    Ok(http::Response::new(Full::new(serde_json::to_vec(&no_secrets(review).await).unwrap().leak())))
}

fn patient() -> Test {
    guarded().webhook_service("guard", NAME, |cluster| tower::service_fn(move |it| calling_back(cluster.clone(), it)))
}

#[test]
fn a_service_may_call_back_and_a_crash_breaks_its_call() {
    let report = patient().expect_failure("test").run(async |cluster| {
        cluster.apply(&configuration("configmaps"));
        note(&cluster.client(), "a", "kept").await.unwrap();
        assert_eq!(noted(&cluster, "a").unwrap(), "kept");
        let crash = async {
            cluster.advance(Duration::from_millis(500)).await;
            cluster.restart("guard");
        };
        assert!(tokio::join!(refusal(&cluster, "b"), crash).0.contains("EOF"));
        cluster.apply(&map("c"));
    });
    assert_says(&report, "awaits something, and this method cannot wait");
}

#[test]
fn the_steps_of_a_scenario_wait_for_it() {
    let steps = json!([
        {"apply": configuration("configmaps")}, {"apply": map("plain")}, {"apply": map("secret"), "refused": 400},
        {"pause": "guard"}, {"apply": map("late"), "refused": 500},
    ]);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!({ "steps": steps }).to_string()).unwrap();
    patient().run_scenario(&file);
}

#[test]
fn it_keeps_its_own_pods_out_unless_they_are_exempt() {
    for (labels, pods) in [(json!({"app": "guard"}), 0), (json!({"app": "guard", "exempt": "yes"}), 1)] {
        guarded().webhook("guard", NAME, no_secrets).run(async move |cluster| {
            cluster.apply(&configuration("pods"));
            cluster.apply(&json!({
                "apiVersion": "v1", "kind": "Service", "metadata": {"name": "guard"},
                "spec": {"selector": {"app": "guard"}, "ports": [{"port": 443}]},
            }));
            cluster.apply(&json!({
                "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "guard"},
                "spec": {"selector": {"matchLabels": labels}, "template": {
                    "metadata": {"labels": labels}, "spec": {"containers": [{"name": "guard", "image": "guard"}]},
                }},
            }));
            cluster.settle().await;
            assert_eq!(cluster.list::<Pod>().len(), pods);
            let status = cluster.look(|objects| objects.values("Deployment"))[0]["status"].to_string();
            assert_eq!(status.contains("no endpoints available"), pods == 0, "{status}");
        });
    }
}

async fn renaming(review: Value) -> Value {
    let request = &review["request"];
    let convert = |object: &Value| {
        let size = object.get("size").or(object.get("length"));
        let field = if request["desiredAPIVersion"] == "example.com/v1" { "size" } else { "length" };
        json!({"apiVersion": request["desiredAPIVersion"], "kind": "Rope", "metadata": object["metadata"], field: size})
    };
    let converted: Value = request["objects"].as_array().unwrap().iter().map(convert).collect();
    let response = json!({"uid": request["uid"], "result": {"status": "Success"}, "convertedObjects": converted});
    json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response})
}

#[test]
fn a_function_converts_what_is_written_and_watched() {
    guarded().webhook("guard", "ropes.example.com", renaming).run(async |cluster| {
        let version = |name: &str, field: &str| {
            let schema = json!({"type": "object", "properties": {field: {"type": "integer"}}});
            json!({"name": name, "served": true, "storage": name == "v1", "schema": {"openAPIV3Schema": schema}})
        };
        cluster.apply(&json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": "ropes.example.com"},
            "spec": {
                "group": "example.com", "scope": "Cluster", "names": {"kind": "Rope", "plural": "ropes"},
                "versions": [version("v1", "size"), version("v2", "length")],
                "conversion": {"strategy": "Webhook", "webhook": {
                    "conversionReviewVersions": ["v1"], "clientConfig": {"url": "https://ropes.example.com"},
                }},
            },
        }));
        cluster.apply(&json!({"apiVersion": "example.com/v2", "kind": "Rope", "metadata": {"name": "a"}, "length": 3}));
        assert_eq!(cluster.look(|objects| objects.values("Rope"))[0]["size"], 3);

        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("example.com", "v2", "Rope"));
        let ropes = Api::<DynamicObject>::all_with(cluster.client(), &resource);
        let mut events = std::pin::pin!(ropes.watch(&Default::default(), "0").await.unwrap());
        let first = futures_util::TryStreamExt::try_next(&mut events).await.unwrap();
        assert!(matches!(&first, Some(WatchEvent::Added(rope)) if rope.data["length"] == 3), "{first:?}");
    });
}

#[test]
fn a_search_takes_no_step_that_a_fault_has_kept_from_its_webhook_for_a_failure() {
    let writer = async |client: Client| {
        while note(&client, "own", "").await.is_err_and(|it| !it.to_string().contains("exists")) {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    };
    Test::new().operator("guard", writer).webhook("guard", NAME, no_secrets).runs(60).explore(async |cluster| {
        cluster.apply(&configuration("configmaps"));
        cluster.settle().await;
        cluster.apply(&map("plain"));
    });
}
