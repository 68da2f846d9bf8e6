//! Whatever a client sends, it gets an answer: no parser panics, and every failure is a Status.

use proptest::prelude::*;
use proptest::sample::select;
use towtank_apiserver::http::HttpRequest;
use towtank_apiserver::{FieldSelector, Json, Map, Selector, json};

use crate::protocol::{Api, MAPS, WIDGETS, envelope, field};

const SETS: &str = "/apis/apps/v1/namespaces/default/statefulsets";
const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const SCHEMA: &str = "\
    {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {containers: {type: array, \
    x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name], items: {type: object, required: [name], \
    properties: {name: {type: string}}}}}}";
const SEGMENTS: &str = "\
    api apis v1 apps example.com namespaces default pods configmaps statefulsets widgets a watch status scale \
    binding eviction log openapi v3 .. %2F %ff %00 bindings events.k8s.io events";
const PARAMETERS: &str = "\
    watch limit continue labelSelector fieldSelector resourceVersion resourceVersionMatch dryRun timeoutSeconds \
    sendInitialEvents gracePeriodSeconds propagationPolicy fieldManager fieldValidation force includeObject";
const VALUES: &str = "0 1 -1 true All Exact NotOlderThan 9223372036854775807 99999999999999999999 a%3Db %ff MS9hL2I";
const KEYS: &str = "\
    metadata spec status template containers name labels finalizers managedFields replicas ports containerPort \
    fieldsV1 f:spec k:{} . $patch $retainKeys $setElementOrder/containers $deleteFromPrimitiveList/finalizers";
const WORDS: &str = "a delete replace Apply FieldsV1 /spec /spec/containers/0 /metadata/finalizers/- / é ~";
const SCHEMA_KEYS: &str = "\
    type properties items additionalProperties default required enum pattern anyOf not a maxLength minimum \
    multipleOf x-kubernetes-list-type x-kubernetes-list-map-keys x-kubernetes-embedded-resource nullable";
const CEL_TOKENS: &str = "\
    self oldSelf .a .?a [ ] ( ) { } , : ? + - / % == < && || ! in 0 -1 9223372036854775807 1.5 'é' null .all(x, \
    .map(x, x size( has( .split( .substring( .matches( .format( .sum() .sort() duration( quantity( int(";

fn word(words: &'static str) -> impl Strategy<Value = &'static str> + Clone {
    select(words.split_whitespace().collect::<Vec<_>>())
}

fn values(keys: &'static str, words: &'static str) -> impl Strategy<Value = Json> {
    let number = select(&[0, 1, -1, i64::MAX, i64::MIN][..]).prop_map(Json::Int);
    let scalar =
        prop_oneof![Just(Json::Null), any::<bool>().prop_map(Json::Bool), number, word(words).prop_map(Json::from)];
    scalar.prop_recursive(5, 40, 4, move |inner| {
        let map = prop::collection::vec((word(keys), inner.clone()), 0..4).prop_map(|it| Map::from_iter(it).into());
        prop_oneof![1 => prop::collection::vec(inner, 0..4).prop_map(Json::from), 3 => map]
    })
}

/// Well-formed messages, whose fields have any number and any type.
fn message() -> impl Strategy<Value = Vec<u8>> {
    let scalar = prop_oneof![(1..16u8, 0..128u8).prop_map(|(number, it)| vec![number << 3, it]), Just(b"a".to_vec())];
    scalar.prop_recursive(6, 60, 4, |inner| {
        let nested = (1..9u8, inner.clone()).prop_map(|(number, bytes)| field(number, &bytes));
        prop::collection::vec(prop_oneof![4 => nested, 1 => inner], 0..4).prop_map(|fields| fields.concat())
    })
}

/// A server with an object named `a` of each kind that the properties write to.
fn populated() -> Api {
    let mut api = Api::with_widgets(SCHEMA);
    let template = "{metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}";
    let pods = format!("{{selector: {{matchLabels: {{a: b}}}}, template: {template}}}");
    let widget = "apiVersion: example.com/v1, kind: Widget, spec: {containers: [{name: a}]}";
    for (path, fields) in [(MAPS, "data: {a: b}"), (SETS, &format!("spec: {pods}")), (WIDGETS, widget)] {
        assert_eq!(api.yaml(path, &format!("{{metadata: {{name: a, finalizers: [a/b]}}, {fields}}}")).0, 201);
    }
    api
}

fn assert_answered((code, body): (u16, Json)) {
    assert!(code < 300 || (body["kind"].str() == "Status" && body["code"].int() == i64::from(code)), "{code} {body}");
}

proptest! {
    #![proptest_config(super::config())]

    #[test]
    fn any_path_and_query_is_answered(
        method in word("GET POST PUT PATCH DELETE OPTIONS"),
        start in select(&["", MAPS, SETS, WIDGETS][..]),
        segments in prop::collection::vec(word(SEGMENTS), 0..5),
        query in prop::collection::vec((word(PARAMETERS), word(VALUES)), 0..4),
        accept in word("*/* application/yaml application/json;as=Table;g=meta.k8s.io;v=v1 ;q=nan,;as="),
    ) {
        let query: Vec<_> = query.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let uri = format!("{start}/{}?{}", segments.join("/"), query.join("&"));
        let request = HttpRequest::builder().method(method).uri(uri).header("accept", accept).body(&b"{}"[..]);
        let response = populated().respond(&request.unwrap());
        assert_answered((response.status().as_u16(), serde_json::from_slice(response.body()).unwrap_or_default()));
    }

    #[test]
    fn a_label_selector_that_parses_prints_as_itself(text in "([abé1=!<>(), \\\\]| in | notin ){0,12}") {
        _ = text.parse::<FieldSelector>();
        if let Ok(selector) = text.parse::<Selector>() {
            let printed = selector.to_string();
            prop_assert_eq!(printed.parse::<Selector>().map(|again| again.to_string()), Ok(printed));
        }
    }

    #[test]
    fn a_patch_is_applied_or_changes_nothing(
        path in select(&[MAPS, SETS, WIDGETS][..]),
        part in select(&["", "", "/status", "/scale"][..]),
        format in word("json-patch+json merge-patch+json strategic-merge-patch+json apply-patch+yaml"),
        place in word("metadata spec spec.containers spec.template.spec.containers metadata.managedFields"),
        value in values(KEYS, WORDS),
        steps in prop::collection::vec((word("add remove replace move copy test"), word(WORDS), word(WORDS)), 1..4),
    ) {
        let mut api = populated();
let path = format!("{path}/a");
        let before = api.send("GET", &path, "", &[]).1;
        let mut patch = json! { "apiVersion": &before["apiVersion"], "kind": &before["kind"] };
        *patch.at_mut(place) = value.clone();
        if format == "json-patch+json" {
            let step = |(op, path, from)| json! { "from": from, "op": op, "path": path, "value": &value };
            patch = steps.into_iter().map(step).collect();
        }
        let uri = format!("{path}{part}?fieldManager=other");
        let (code, body) = api.send("PATCH", &uri, &format!("application/{format}"), patch.to_string().as_bytes());
        prop_assert!(code < 300 || api.send("GET", &path, "", &[]).1 == before);
        assert_answered((code, body));
    }

    #[test]
    fn any_body_is_answered(
        path in select(&[MAPS, SETS, WIDGETS, DEFINITIONS, "/api/v1/namespaces/default/pods"][..]),
        format in word("json yaml"),
        body in prop_oneof![
            values(KEYS, WORDS).prop_map(|json| json.to_string().into_bytes()),
            "([-a1:&*!|>?#'\"{}\\[\\], \n]|<<|: ){0,30}".prop_map(String::into_bytes),
            any::<Vec<u8>>(),
        ],
        message in prop_oneof![message(), any::<Vec<u8>>()],
    ) {
        let mut api = populated();
        assert_answered(api.send("POST", path, &format!("application/{format}"), &body));
        assert_answered(api.send("POST", path, "application/vnd.kubernetes.protobuf", &envelope(&message)));
    }

    #[test]
    fn any_schema_is_refused_or_can_judge_any_value(
        schema in values(SCHEMA_KEYS, "object array string integer map set a [ \\"),
        kind in word("object array string integer"),
        rule in prop::option::of(prop::collection::vec(word(CEL_TOKENS), 1..6)),
        value in values("a kind metadata", "a é"),
    ) {
        let mut api = populated();
let mut schema = schema.with("type", kind);
        if let Some(tokens) = rule {
            let rules = [json! { "rule": tokens.join(" ") }];
            schema = json! { "x-kubernetes-preserve-unknown-fields": true, "x-kubernetes-validations": rules };
        }
        let place = "/spec/versions/0/schema/openAPIV3Schema/properties/spec";
        let patch = format!(r#"[{{"op": "replace", "path": "{place}", "value": {schema}}}]"#);
        let definition = format!("{DEFINITIONS}/widgets.example.com");
        assert_answered(api.send("PATCH", &definition, "application/json-patch+json", patch.as_bytes()));
        let patch = format!(r#"{{"spec": {value}}}"#);
        assert_answered(api.send("PATCH", &format!("{WIDGETS}/a"), "application/merge-patch+json", patch.as_bytes()));
    }
}
