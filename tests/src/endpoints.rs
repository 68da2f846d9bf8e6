//! Endpoints, EndpointSlices and the addresses of load balancers. `endpoints-current` checks the end of every run.

use towtank::Options;

use crate::support::{WEB, file, passes, pod, run_with, trace};

/// A step that applies the Service `web`.
fn service(spec: &str) -> String {
    format!("apply: {{apiVersion: v1, kind: Service, metadata: {{name: web}}, spec: {{{spec}}}}}")
}

const PLAIN: &str = "selector: {app: web}, ports: [{port: 80}]";

#[test]
fn a_terminating_pod_leaves_the_endpoints_and_stays_in_the_slice() {
    passes(&[
        &service(PLAIN),
        &pod("name: slow, labels: {app: web}, annotations: {towtank/stop-after: 10s}", ""),
        "settle",
        "expect: {kind: Endpoints, name: web, match: {subsets: [{addresses: [{targetRef: {name: slow}}]}]}}",
        "delete: {kind: Pod, name: slow}",
        "advance: 1s",
        "expect: {kind: Endpoints, name: web, match: {subsets: []}}",
        "expect: {kind: EndpointSlice, match: {endpoints: [{conditions: {ready: false, terminating: true}}]}}",
    ]);
}

#[test]
fn a_slice_holds_a_hundred_and_a_change_writes_one_slice() {
    let many = WEB.replace("replicas: 3", "replicas: 250");
    let sizes = "expect: {kind: EndpointSlice, count: 3, that: 'items.all(s, size(s.endpoints) in [50, 100])'}";
    let steps =
        [&many, "settle", &service(PLAIN), "settle", sizes, "scale: {kind: rs, name: web, replicas: 251}", "settle"];
    let report = run_with(&file("", &steps), &Options::default().keep_trace());
    assert!(report.passed(), "{report}");
    let writes = trace(&report).into_iter().filter(|it| it["type"] == "write" && it["kind"] == "EndpointSlice");
    let (creates, updates): (Vec<_>, Vec<_>) = writes.partition(|it| it["verb"] == "create");
    assert_eq!(creates.len(), 3);
    assert!(!updates.is_empty() && updates.iter().all(|it| it["name"] == updates[0]["name"]), "{updates:?}");
}

#[test]
fn pods_that_number_a_named_port_differently_are_kept_apart() {
    let listening = |port: u16| {
        let ports = format!("image: i, ports: [{{name: http, containerPort: {port}}}]");
        pod(&format!("name: on-{port}, labels: {{app: web}}"), "").replace("image: i", &ports)
    };
    passes(&[
        &service("selector: {app: web}, ports: [{port: 80, targetPort: http}]"),
        &listening(8080),
        &listening(9090),
        "settle",
        "expect: {kind: EndpointSlice, count: 2}",
        "expect: {kind: Endpoints, match: {subsets: [{ports: [{port: 8080}]}, {ports: [{port: 9090}]}]}}",
    ]);
}

#[test]
fn what_is_deleted_comes_back_until_the_service_goes() {
    let each = |count| ["Endpoints", "EndpointSlice"].map(|kind| format!("expect: {{kind: {kind}, count: {count}}}"));
    let [one_list, one_slice] = each(1);
    let [no_list, no_slice] = each(0);
    let start = [WEB, &service(PLAIN), "settle"];
    let damage =
        ["delete: {kind: ep, name: web}", "delete: {kind: EndpointSlice, selector: kubernetes.io/service-name}"];
    passes(&[&start[..], &damage, &["settle", &one_list, &one_slice]].concat());
    let unseen = ["crash: controller-manager", "delete: {kind: svc, name: web}", "start: controller-manager"];
    passes(&[&start[..], &unseen, &["settle", &no_list, &no_slice]].concat());
}

#[test]
fn endpoints_written_by_hand_are_mirrored() {
    passes(&[
        &service("ports: [{port: 80}]"),
        "apply: {apiVersion: v1, kind: Endpoints, metadata: {name: web}, subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]}",
        "settle",
        "expect: {kind: EndpointSlice, count: 1, match: {endpoints: [{addresses: [192.0.2.1], conditions: {ready: true}}]}}",
        "delete: {kind: Endpoints, name: web}",
        "settle",
        "expect: {kind: EndpointSlice, count: 0}",
    ]);
}

#[test]
fn a_load_balancer_gets_an_address_unless_it_has_a_class() {
    let has_address =
        |has| format!("expect: {{kind: svc, that: 'has(items[0].status.loadBalancer.ingress) == {has}'}}");
    let balanced = format!("{PLAIN}, type: LoadBalancer");
    let yes = has_address(true);
    let no = has_address(false);
    passes(&[&service(&balanced), "advance: 1s", &no, "settle", &yes, &service(PLAIN), "settle", &no]);
    passes(&[&service(&format!("{balanced}, loadBalancerClass: example.com/own")), "settle", &no]);
}

#[test]
fn a_load_balancer_follows_the_address_that_is_asked_for() {
    let dns = |address: &str| {
        format!(
            "apply: {{apiVersion: v1, kind: Service, metadata: {{name: dns}}, spec: {{type: LoadBalancer, \
             loadBalancerIP: {address}, ports: [{{name: a, port: 53}}, {{name: b, port: 53, protocol: UDP}}]}}}}"
        )
    };
    passes(&[
        &dns("192.0.2.1"),
        "settle",
        &dns("192.0.2.2"),
        "settle",
        "expect: {kind: Service, name: dns, match: {status: {loadBalancer: {ingress: [{ip: 192.0.2.2}]}}}}",
        "expect: {kind: Service, name: dns, that: 'items[0].spec.ports.map(it, it.protocol) == [\"TCP\", \"UDP\"]'}",
    ]);
}

#[test]
fn a_slice_that_is_collected_before_its_write_is_answered_is_no_broken_promise() {
    let service = "apply: ../scenarios/manifests/web-service.yaml";
    let steps = [
        "settle",
        "pause: {process: endpointslice, for: 5s, after: {verb: create, kind: EndpointSlice}}",
        service,
        "advance: 1s",
        "delete: {kind: Service, name: web}",
        "advance: 1s",
        service,
        "advance: 1s",
    ];
    passes(&steps);
    let with_pods = run_with(&file("", &[&[WEB], &steps[..]].concat()), &Options::default());
    assert!(with_pods.to_string().contains("Kubernetes does this too"), "{with_pods}");
}

#[test]
fn the_slice_of_a_service_without_pods_is_written_once() {
    passes(&[
        "apply: ../scenarios/manifests/web-service.yaml",
        "settle",
        "patch: {kind: Service, name: web, merge: {metadata: {annotations: {note: new}}}}",
        "settle",
        "expect: {kind: EndpointSlice, that: \"has(items[0].metadata.annotations)\"}",
    ]);
}
