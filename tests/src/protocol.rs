//! The REST protocol, with no socket. The parity cases compare it with Kubernetes; these cover what they cannot reach.

use towtank_apiserver::http::{Exchange, HttpRequest, PART_BYTES, Parsed, Response, parse};
use towtank_apiserver::{Json, Reply, Rng, Server, Time};

use crate::support::run;

pub(crate) const MAPS: &str = "/api/v1/namespaces/default/configmaps";
pub(crate) const WIDGETS: &str = "/apis/example.com/v1/namespaces/default/widgets";
const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const NOW: Time = Time::from_unix_seconds(1_735_689_600);
const HISTORY: usize = 4;

/// A server behind the protocol, which remembers the last watch that was opened.
pub(crate) struct Api {
    server: Server,
    watch: Option<Exchange>,
}

impl Api {
    pub(crate) fn new() -> Api {
        Api { server: Server::with_history(Rng::with_seed(0), NOW, HISTORY), watch: None }
    }

    /// Serves the kind Widget, whose spec has this schema.
    pub(crate) fn with_widgets(spec: &str) -> Api {
        let mut api = Api::new();
        assert_eq!(api.yaml(DEFINITIONS, &definition(spec)).0, 201);
        api
    }

    pub(crate) fn respond(&mut self, request: &HttpRequest<&[u8]>) -> Response {
        let (request, mut exchange) = match parse(request, self.server.registry()) {
            Parsed::Answered(response) => return response,
            Parsed::Pending(request, exchange) => (request, exchange),
        };
        let reply = self.server.handle(*request, NOW);
        if let Ok(Reply::Watching(_)) = reply {
            self.watch = Some(exchange.clone());
        }
        exchange.respond(reply, NOW)
    }

    pub(crate) fn send(&mut self, method: &str, path: &str, content_type: &str, body: &[u8]) -> (u16, Json) {
        let request = HttpRequest::builder().method(method).uri(path).header("content-type", content_type);
        let response = self.respond(&request.body(body).unwrap());
        (response.status().as_u16(), serde_json::from_slice(response.body()).unwrap_or_default())
    }

    pub(crate) fn yaml(&mut self, path: &str, body: &str) -> (u16, Json) {
        self.send("POST", path, "application/yaml", body.as_bytes())
    }

    fn get(&mut self, path: &str) -> (u16, Json) {
        self.send("GET", path, "", &[])
    }

    fn create_maps(&mut self, names: &str) {
        names.chars().for_each(|name| assert_eq!(self.yaml(MAPS, &format!("metadata: {{name: m-{name}}}")).0, 201));
    }

    fn events(&mut self) -> Vec<Json> {
        let watch = self.watch.as_mut().unwrap();
        self.server.take_events().map(|(_, it)| serde_json::from_slice(&watch.event(&it, NOW)).unwrap()).collect()
    }
}

fn definition(spec: &str) -> String {
    let schema = format!("schema: {{openAPIV3Schema: {{type: object, properties: {{spec: {spec}}}}}}}");
    format!(
        "{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, \
         metadata: {{name: widgets.example.com}}, \
         spec: {{group: example.com, scope: Namespaced, names: {{kind: Widget, plural: widgets}}, versions: [\
         {{name: v1, served: true, storage: true, {schema}}}, {{name: v2, served: true, storage: false, {schema}}}]}}}}"
    )
}

fn widget(version: &str, metadata: &str, spec: &str) -> String {
    format!("{{apiVersion: example.com/{version}, kind: Widget, metadata: {{{metadata}}}, spec: {spec}}}")
}

/// A length-delimited protobuf field.
pub(crate) fn field(number: u8, bytes: &[u8]) -> Vec<u8> {
    let varint = |value: usize| [value as u8 | 0x80, (value >> 7) as u8 | 0x80, (value >> 14) as u8];
    [&varint(usize::from(number) << 3 | 2), &varint(bytes.len()), bytes].concat()
}

pub(crate) fn envelope(message: &[u8]) -> Vec<u8> {
    [b"k8s\0", &field(2, message)[..]].concat()
}

#[test]
fn a_streaming_list_ends_its_initial_events_with_a_bookmark() {
    let mut api = Api::new();
    api.create_maps("ab");
    let version = api.get(MAPS).1.at("metadata.resourceVersion").clone();
    let options = "sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true&resourceVersion=1";
    api.get(&format!("{MAPS}?watch=true&{options}"));
    api.create_maps("c");
    let events = api.events();
    assert_eq!(events.iter().map(|it| it["type"].str()).collect::<Vec<_>>(), ["ADDED", "ADDED", "BOOKMARK", "ADDED"]);
    assert_eq!(events[2].at("object.metadata.annotations")["k8s.io/initial-events-end"].str(), "true");
    assert_eq!(*events[2].at("object.metadata.resourceVersion"), version);
}

#[test]
fn a_watch_may_leave_out_the_initial_events() {
    let mut api = Api::new();
    api.create_maps("a");
    api.get(&format!("{MAPS}?watch=true&sendInitialEvents=false&resourceVersionMatch=NotOlderThan"));
    api.create_maps("b");
    assert_eq!(api.events().iter().map(|it| it.at("object.metadata.name").str()).collect::<Vec<_>>(), ["m-b"]);
}

#[test]
fn what_has_left_the_history_is_gone() {
    let mut api = Api::new();
    api.create_maps("ab");
    let first = api.get(&format!("{MAPS}?limit=1")).1["metadata"].clone();
    let token = first["continue"].str();
    let version = first["resourceVersion"].str();
    api.create_maps("cdef");
    assert_eq!(api.get(&format!("{MAPS}?continue={token}")).1["items"].items().len(), 1);
    api.create_maps("g");
    assert_eq!(api.get(&format!("{MAPS}?continue={token}")).0, 410);
    let (code, event) = api.get(&format!("{MAPS}?watch=1&resourceVersion={version}"));
    assert_eq!((code, event["type"].str(), event.at("object.code").int()), (200, "ERROR", 410));
}

#[test]
fn a_body_past_a_limit_is_refused() {
    let mut api = Api::new();
    let laughs = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), ["*a"; 100].join(","));
    let schemas = (0..100).fold(Vec::new(), |inner, _| field(28, &inner));
    let deep_definition = envelope(&field(2, &field(7, &field(4, &field(1, &schemas)))));
    for (path, format, body, code) in [
        (MAPS, "json", vec![b' '; (3 << 20) + 1], 413),
        (MAPS, "json", vec![b'['; 100_000], 400),
        (MAPS, "yaml", vec![b'['; 100_000], 400),
        (MAPS, "yaml", "- ".repeat(100_000).into(), 400),
        (MAPS, "yaml", laughs.into(), 400),
        (DEFINITIONS, "vnd.kubernetes.protobuf", deep_definition, 400),
    ] {
        assert_eq!(api.send("POST", path, &format!("application/{format}"), &body).0, code, "{format}");
    }
}

#[test]
fn a_definition_can_come_as_protobuf() {
    let string = field(5, b"string");
    let list = [field(5, b"array"), field(24, &field(1, &string)), field(8, &field(1, b"[\"a\"]"))].concat();
    let schema = [field(5, b"object"), field(29, &[field(1, b"spec"), field(2, &list)].concat())].concat();
    let version = [field(1, b"v1"), vec![2 << 3, 1, 3 << 3, 1], field(4, &field(1, &schema))].concat();
    let names = [field(1, b"widgets"), field(4, b"Widget")].concat();
    let spec = [field(1, b"example.com"), field(3, &names), field(4, b"Namespaced"), field(7, &version)].concat();
    let body = envelope(&[field(1, &field(1, b"widgets.example.com")), field(2, &spec)].concat());
    let mut api = Api::new();
    assert_eq!(api.send("POST", DEFINITIONS, "application/vnd.kubernetes.protobuf", &body).0, 201);
    assert_eq!(api.yaml(WIDGETS, &widget("v1", "name: a", "null")).1["spec"], Json::from(["a"]));
    assert_eq!(api.yaml(WIDGETS, &widget("v1", "name: b", "[1]")).0, 422);
}

#[test]
fn a_rule_that_runs_away_is_stopped() {
    let rule = "self.all(a, self.all(b, self.all(c, a + b + c > 0)))";
    let mut api = Api::with_widgets(&format!(
        "{{type: array, items: {{type: integer}}, x-kubernetes-validations: [rule: '{rule}']}}"
    ));
    assert_eq!(api.yaml(WIDGETS, &widget("v1", "name: a", "[1, 2, 3]")).0, 201);
    let (code, status) = api.yaml(WIDGETS, &widget("v1", "name: b", &format!("[{}]", ["1"; 5_000].join(","))));
    assert!(code == 422 && status["message"].str().contains("cost limit exceeded"), "{status}");
}

#[test]
fn defaults_that_multiply_are_refused() {
    let list = |default: &str, field: &str| {
        format!("{{type: array, default: {default}, items: {{type: object, properties: {{a: {field}}}}}}}")
    };
    let empties = |count| format!("[{}]", vec!["{}"; count].join(","));
    let text = |length| format!("{{type: string, default: {}}}", "x".repeat(length));
    let nested = (0..12).fold(text(100), |inner, _| list(&empties(10), &inner));
    for (schema, spec) in [(nested, "null".into()), (list("[]", &text(100_000)), empties(1_000))] {
        let mut api = Api::with_widgets(&schema);
        assert_eq!(api.yaml(WIDGETS, &widget("v1", "name: a", "[]")).0, 201);
        let (code, status) = api.yaml(WIDGETS, &widget("v1", "name: b", &spec));
        assert!(code == 400 && status["message"].str().contains("its defaults make it too large"), "{status}");
    }
}

#[test]
fn what_needs_a_container_says_so() {
    for part in ["attach", "exec", "portforward", "proxy/metrics"] {
        let (code, status) = Api::new().get(&format!("/api/v1/namespaces/default/pods/a/{part}"));
        assert!(code == 405 && status["message"].str().contains("towtank runs no containers"), "{status}");
    }
}

#[test]
fn a_budget_lets_only_so_many_pods_be_evicted() {
    let mut api = Api::new();
    let pods = "/api/v1/namespaces/default/pods";
    let budgets = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
    let mut create = |path: &str, name: &str, spec: &str, status: &str| {
        assert_eq!(api.yaml(path, &format!("{{metadata: {{name: {name}}}, spec: {spec}}}")).0, 201);
        let patch = format!(r#"{{"status": {status}}}"#);
        assert_eq!(
            api.send("PATCH", &format!("{path}/{name}/status"), "application/merge-patch+json", patch.as_bytes()).0,
            200
        );
    };
    let running = r#"{"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}"#;
    ["a", "b"].into_iter().for_each(|name| create(pods, name, "{containers: [{name: c, image: c}]}", running));
    create(budgets, "all", "{selector: {}, minAvailable: 1}", r#"{"observedGeneration": 1, "disruptionsAllowed": 1}"#);
    let codes =
        ["a", "b"].map(|name| api.yaml(&format!("{pods}/{name}/eviction"), &format!("metadata: {{name: {name}}}")).0);
    assert_eq!(codes, [201, 429]);
}

#[test]
fn controllers_follow_a_kind_that_comes_goes_and_comes_back() {
    let define = format!("apply: {}", definition("{type: integer, default: 7}"));
    let stray = "name: a, ownerReferences: [{apiVersion: example.com/v1, kind: Widget, name: gone, uid: '1'}]";
    let report = run(&[
        &define,
        "apply: {apiVersion: v1, kind: Namespace, metadata: {name: shop}}",
        &format!("apply: {}", widget("v2", "name: a, namespace: shop", "null")),
        "expect: {kind: widgets, namespace: shop, match: {spec: 7}}",
        "delete: {kind: Namespace, name: shop}",
        "settle",
        "expect: {kind: widgets, namespace: shop, count: 0}",
        "delete: {kind: crd, name: widgets.example.com}",
        "restart: controller-manager",
        "settle",
        &define,
        &format!("apply: {}", widget("v1", stray, "1")),
        "settle",
        "expect: {kind: widgets, count: 0}",
    ]);
    assert!(report.passed(), "{report}");
}

#[test]
fn a_long_list_comes_in_parts_that_make_up_the_text_of_the_whole() {
    let mut api = Api::new();
    // The last value is one that YAML writes over several lines, and ends with an empty one.
    let data = format!(r#"{{a: {}, z: "0\n1\n\n"}}"#, "x".repeat(PART_BYTES / 3));
    (0..10).for_each(|index| {
        assert_eq!(api.yaml(MAPS, &format!("{{metadata: {{name: m-{index}}}, data: {data}}}")).0, 201)
    });
    let table = "application/json;as=Table;g=meta.k8s.io;v=v1";
    let parts_of = |api: &mut Api, query: &str, accept: &str| {
        let request = HttpRequest::builder().uri(format!("{MAPS}{query}")).header("accept", accept).body([]).unwrap();
        let Parsed::Pending(request, mut exchange) = parse(&request, api.server.registry()) else { panic!("{accept}") };
        let first = exchange.respond_in_parts(api.server.handle(*request, NOW), NOW).into_body();
        let parts = Vec::from_iter([first].into_iter().chain(std::iter::from_fn(|| exchange.next_part())));
        assert!(parts.len() > 2 && parts.iter().all(|part| part.len() < 2 * PART_BYTES), "{accept}");
        String::from_utf8(parts.concat()).unwrap()
    };
    let text = parts_of(&mut api, "", "application/json");
    let list: Json = text.parse().unwrap();
    assert_eq!(text, format!("{list}\n"));
    assert_eq!(list["items"].items().len(), 10);
    assert_eq!(list["items"].items()[9]["data"], api.get(&format!("{MAPS}/m-9")).1["data"]);
    assert_eq!(parts_of(&mut api, "?pretty=true", "application/json"), serde_json::to_string_pretty(&list).unwrap());
    assert_eq!(parts_of(&mut api, "", "application/yaml"), serde_saphyr::to_string(&list).unwrap());
    let rows = parts_of(&mut api, "?includeObject=Object", table).parse::<Json>().unwrap()["rows"].clone();
    assert!(
        rows.items().iter().map(|row| &row["object"]["data"]).eq(list["items"].items().iter().map(|it| &it["data"]))
    );
}

#[test]
fn the_names_in_a_long_list_are_found_as_those_in_a_short_one_are() {
    for length in [3, 40] {
        let list = |item: fn(usize) -> String| Vec::from_iter((0..length).map(item)).join(", ");
        let mounts = list(|index| format!("{{name: v{}, mountPath: /{index}}}", index + 1));
        let volumes = list(|index| format!("{{name: v{index}, emptyDir: {{}}}}"));
        let others = list(|index| format!("{{name: c{index}, image: app}}"));
        let spec = format!(
            "{{containers: [{{name: c1, image: app, volumeMounts: [{mounts}]}}], initContainers: [{others}], volumes: [{volumes}]}}"
        );
        let template = format!("{{metadata: {{name: long}}, template: {{spec: {spec}}}}}");
        let (_, status) = Api::new().yaml("/api/v1/namespaces/default/podtemplates", &template);
        let fields = Vec::from_iter(status.at("details.causes").items().iter().map(|cause| cause["field"].str()));
        let missing = format!("template.spec.containers[0].volumeMounts[{}].name", length - 1);
        assert_eq!(fields, [missing.as_str(), "template.spec.initContainers[1].name"]);
    }
}

#[test]
fn the_pages_of_lists_that_are_read_in_turns_are_each_of_their_own_snapshot() {
    let mut api = Api::new();
    api.create_maps("abcde");
    let mut tokens = [String::new(), String::new()];
    let mut seen = [String::new(), String::new()];
    for (turn, created) in [(0, "f"), (1, "g"), (0, ""), (1, ""), (1, ""), (0, "")] {
        let selector = ["", "metadata.name!=m-c"][turn];
        let (_, page) = api.get(&format!("{MAPS}?limit=2&fieldSelector={selector}&continue={}", tokens[turn]));
        seen[turn].extend(page["items"].items().iter().map(|it| &it.at("metadata.name").str()[2..]));
        tokens[turn] = page.at("metadata.continue").str().into();
        api.create_maps(created);
    }
    assert_eq!(seen, ["abcde", "abdef"]);
    assert_eq!(tokens, ["", ""]);
}
