//! The parity suite checks what the rules say. These check what it cannot reach.

use crate::kinds::columns;
use crate::schema::Shape;
use crate::{Action, Body, Json, Key, Kind, Map, Meta, Object, Reason, Request, Result, Rng, Server, Time, json};

const NOW: Time = Time::from_unix_seconds(1_700_000_000);

/// Words that some rule looks for, and text that tends to break parsers.
const WORDS: &str = "a - é- 0 -1 1-3 50% 99999999999999999999% .. /a None 10.96.0.9 ::1 1.0.0.0/8 Always Never \
    Indexed NodePort LoadBalancer ExternalName Local In Exists True Complete Container Resource cpu hugepages-0 \
    storage @daily TZ=";

fn arbitrary(shape: &Shape, rng: &mut Rng) -> Json {
    let word = |rng: &mut Rng| rng.choice(WORDS.split(' ').collect::<Vec<_>>()).unwrap();
    match shape {
        Shape::Bool => rng.bool().into(),
        Shape::Int32 => rng.choice([i32::MIN, -1, 0, 1, 2, 80, 30000, i32::MAX]).into(),
        Shape::Int64 | Shape::Float => rng.choice([i64::MIN, -1, 0, 1, i64::MAX]).into(),
        Shape::IntOrString => arbitrary(if rng.bool() { &Shape::Int32 } else { &Shape::String }, rng),
        Shape::Any | Shape::SchemaOr(_) | Shape::String => word(rng).into(),
        Shape::Bytes => "e30=".into(),
        Shape::Time | Shape::MicroTime => rng.choice(["0001-01-01T00:00:00Z", "9000-01-01T00:00:00Z"]).into(),
        Shape::Quantity => rng.choice(["0", "-1", "1n", "1Gi", "9E", "-9E"]).into(),
        Shape::List(item) => (0..rng.usize(..3)).map(|_| arbitrary(item, rng)).collect(),
        Shape::Map(value) => (0..rng.usize(..3)).map(|_| (word(rng), arbitrary(value, rng))).collect::<Map>().into(),
        Shape::Struct(id) => {
            let fields = id.get().fields.iter().filter(|(name, _)| !matches!(**name, "apiVersion" | "metadata"));
            let some: Vec<_> = fields.filter(|_| rng.bool()).collect();
            some.into_iter().map(|(name, field)| (*name, arbitrary(&field.shape, rng))).collect::<Map>().into()
        }
    }
}

#[test]
fn no_object_that_fits_its_schema_panics_a_rule() {
    let rng = &mut Rng::with_seed(1);
    let registry = crate::Registry::default();
    let mut server = Server::new(Rng::with_seed(1), NOW);
    for resource in registry.all().filter(|resource| resource.kind.name != "CustomResourceDefinition") {
        let rules = crate::kinds::rules(resource.kind);
        for _ in 0..100 {
            let [mut new, old] = [(); 2].map(|()| {
                let body = resource.shape.stored_form(&arbitrary(&resource.shape, rng), Json::null()).unwrap();
                Object::new(resource.kind, Meta::named(Key::new("default", "a")), body)
            });
            let mut create = Request::create(new.clone());
            create.options.dry_run = true;
            let _ = server.handle(create, NOW);
            (rules.prepare)(&mut new, Some(&old));
            crate::kinds::check::findings(&new.body, |root| {
                (rules.validate)(root, &new, Some(&old));
                (rules.validate_status)(&root.get("status"), &new, &old);
            });
            crate::kinds::warnings(&new);
            assert_eq!(columns::cells(&new, NOW).len(), columns::definitions(resource.kind).len());
        }
    }
}

fn create_service(server: &mut Server, name: &str, spec: Json) -> Result<Json> {
    let body = json! { "metadata": json! { "name": name }, "spec": spec.with("ports", [json! { "port": 80 }]) };
    let create = Request::new(Kind::SERVICE, Key::new("default", ""), Action::Create(Body::Json(body)));
    server.handle(create, NOW).map(|reply| reply.object().unwrap().body["spec"].clone())
}

#[test]
fn every_node_port_is_handed_out_once_and_comes_back_with_a_delete() {
    let mut server = Server::new(Rng::with_seed(1), NOW);
    let create = |server: &mut Server, name: &str| {
        create_service(server, name, json! { "type": "NodePort" })
            .map(|spec| spec["ports"].items()[0]["nodePort"].int())
    };
    let ports: Vec<_> = (0..2768).map(|index| create(&mut server, &format!("s{index}")).unwrap()).collect();
    assert!(std::collections::BTreeSet::from_iter(ports.clone()).into_iter().eq(30000..=32767));
    assert!(create(&mut server, "late").unwrap_err().is(Reason::InternalError));
    server.handle(Request::new(Kind::SERVICE, Key::new("default", "s7"), Action::Delete(Box::default())), NOW).unwrap();
    assert_eq!(create(&mut server, "late"), Ok(ports[7]));
}

#[test]
fn an_address_is_taken_only_by_a_service_that_is_stored() {
    let mut server = Server::new(Rng::with_seed(1), NOW);
    let wanted = json! { "clusterIP": "10.96.1.1" };
    assert!(create_service(&mut server, "refused", wanted.clone().with("sessionAffinity", "Odd")).is_err());
    create_service(&mut server, "first", wanted.clone()).unwrap();
    assert!(create_service(&mut server, "second", wanted).unwrap_err().message.contains("already allocated"));
    assert_eq!(create_service(&mut server, "third", json! {}).unwrap()["clusterIP"].str(), "10.96.1.2");
}

#[test]
fn what_is_stored_but_not_acted_on_says_so() {
    let server = Server::new(Rng::with_seed(1), NOW);
    let warned = |group, name| server.inert(&Object::new(Kind::new(group, name), Meta::default(), json! {})).concat();
    assert!(warned("admissionregistration.k8s.io", "ValidatingAdmissionPolicy").contains("does not run them"));
    assert!(warned("apiregistration.k8s.io", "APIService").contains("does not forward"));
    assert_eq!(warned("", "ResourceQuota"), "");
}

/// The fields that the server finds fault with in a new pod.
fn faults_of_pod(server: &mut Server, labels: &Json, spec: &Json) -> Vec<String> {
    let meta =
        Meta { generate_name: "a-".into(), labels: labels.map().clone(), ..Meta::named(Key::new("default", "")) };
    let reply = server.handle(Request::create(Object::new(Kind::POD, meta, json! { "spec": spec })), NOW);
    reply.err().into_iter().flat_map(crate::Status::into_causes).map(|cause| cause.field).collect()
}

#[test]
fn a_shared_part_is_refused_each_time_and_judged_again_once_changed() {
    let server = &mut Server::new(Rng::with_seed(1), NOW);
    let mut labels = json! { "app": "web" };
    let mut spec = json! {
        "containers": [json! { "image": "web:1", "name": "web" }],
        "tolerations": [json! { "operator": "Exists" }],
    };
    assert_eq!(faults_of_pod(server, &labels, &spec), [""; 0]);
    labels.set("app", "not a label");
    spec["tolerations"].items_mut()[0].set("effect", "Odd");
    for _ in 0..2 {
        assert_eq!(faults_of_pod(server, &labels, &spec), ["metadata.labels", "spec.tolerations[0].effect"]);
    }
}

#[test]
fn shared_resources_are_judged_against_the_claims_of_each_pod() {
    let server = &mut Server::new(Rng::with_seed(1), NOW);
    let resources = json! { "claims": [json! { "name": "gpu" }] };
    let lacking = json! { "containers": [json! { "image": "web:1", "name": "web", "resources": resources }] };
    let whole = lacking.clone().with("resourceClaims", [json! { "name": "gpu", "resourceClaimName": "gpu" }]);
    assert_eq!(faults_of_pod(server, &json! {}, &whole), [""; 0]);
    assert_eq!(faults_of_pod(server, &json! {}, &lacking), ["spec.containers[0].resources.claims[0]"]);
}

/// What becomes of pods of one spec while the objects that admission consults come and change.
fn pods_of(spec: impl Fn() -> Json) -> Vec<Result<Object>> {
    let server = &mut Server::new(Rng::with_seed(1), NOW);
    let named = |kind, namespace, name, body| Object::new(kind, Meta::named(Key::new(namespace, name)), body);
    let account = |body| named(Kind::SERVICE_ACCOUNT, "default", "default", body);
    let changes = [
        Request::create(named(Kind::RUNTIME_CLASS, "", "sandboxed", json! { "handler": "sandboxed" })),
        Request::create(account(json! { "imagePullSecrets": [json! { "name": "registry" }] })),
        Request::create(named(Kind::PRIORITY_CLASS, "", "usual", json! { "globalDefault": true, "value": 7 })),
        Request::update(account(json! { "automountServiceAccountToken": false })),
        Request::new(Kind::RUNTIME_CLASS, Key::cluster("sandboxed"), Action::Delete(Box::default())),
    ];
    let mut pods = Vec::new();
    for change in changes {
        server.handle(change, NOW).unwrap();
        for namespace in ["default", "default", "kube-system", "default"] {
            let meta = Meta { generate_name: "a-".into(), ..Meta::named(Key::new(namespace, "")) };
            let reply = server.handle(Request::create(Object::new(Kind::POD, meta, spec())), NOW);
            pods.push(reply.map(|reply| Object::clone(reply.object().unwrap())));
        }
    }
    pods
}

#[test]
fn pods_that_share_a_spec_come_out_as_if_each_had_its_own() {
    const TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
    let container = |name, mounts: Json| json! { "image": "web:1", "name": name, "volumeMounts": mounts };
    let mount = |path| Json::from([json! { "mountPath": path, "name": "own" }]);
    let specs = [
        json! { "containers": [container("a", Json::Null)], "runtimeClassName": "sandboxed" },
        json! { "containers": [container("a", mount(TOKEN))] },
        json! { "containers": [container("a", mount(TOKEN)), container("b", mount("/data"))] },
        json! { "containers": [container("a", Json::Null)], "initContainers": [container("b", Json::Null)] },
        json! { "containers": [container("Not a name", Json::Null)] },
    ];
    for spec in specs {
        let body = json! { "spec": spec.with("volumes", [json! { "name": "own" }]) };
        let shared = pods_of(|| body.clone());
        assert_eq!(shared, pods_of(|| body.to_string().parse().unwrap()), "{body}");
        assert_eq!(shared[0].is_ok(), !body.to_string().contains("Not a name"));
    }
}
