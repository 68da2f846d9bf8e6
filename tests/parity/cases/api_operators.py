"""What the author of an operator runs into: rules that cannot work, nulls, finalizers, reviews and approvals."""

import json

from _api import (INTEGER, RULES, STRING, TABLE, Resource, array, definition, ok, outcome, output, struct, version,
                  warnings, whole, widgets)
from kubeclient import MERGE

SIGNING_REQUEST = (
    "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlHTE1EOENBUUF3RERFS01BZ0dBMVVFQXd3QllUQXFNQVVHQXl0bGNBTWhBS0"
    "lCMU9XU3V3VjRsUUljSGRnMQo3MHU0M2hzTitJZWIxdy9EdVA2REM3RzJvQUF3QlFZREsyVndBMEVBa1hOdXU2d1g1dlBwNTJDcWdvc1pXKzR4"
    "ClpWcDhoOWxUYWNRWHhLWVFXUnZLNnMwRzgvek1QU3o0aU93MXhoNE5relo3czdndk5VeFBJdXZWSXlYNUNnPT0KLS0tLS1FTkQgQ0VSVElGSU"
    "NBVEUgUkVRVUVTVC0tLS0tCg==")
FIELDS = struct(n=INTEGER, x={"type": "number"}, s=STRING | {"maxLength": 9}, b={"type": "boolean"},
                either={"x-kubernetes-int-or-string": True}, when=STRING | {"format": "date-time"},
                list=array(struct(n=INTEGER)) | {"maxItems": 5},
                map={"type": "object", "maxProperties": 5, "additionalProperties": INTEGER})


def define(k, schema):
    return outcome(Resource(k, "CustomResourceDefinition").post(definition(k, version(schema)), dryRun="All"))


def case_types_in_rules(k):
    for rule in ("self.n", "self.b", "self.n + 1", "self.n == 'a'", "self.n == 1.0", "self.n < 1.5", "self.x > 1",
                 "self.x == 1", "self.x * 2 > 1.0", "self.s > 1", "self.s < 'b'", "self.s + 'a' == 'b'", "!self.s",
                 "self.s - 'a' == ''", "self.n && true", "self.n ? true : false", "self.b ? 1 : 'a'",
                 "size(self.n) > 0",
                 "self.either == 1 || self.either == 'a'", "self.when + duration('1h') > self.when",
                 "self.list[0].n == 1", "self.list[0].m == 1", "self.list.all(i, i.n)", "self.list.all(i, i.n > 0)",
                 "self.list.exists_one(i, i.n == 'a')", "self.list.exists_one(i, i.n == 1)", "self.list == 1",
                 "self.list.filter(i, i.n > 0).map(i, i.n).size() == 1", "self.list + self.list == oldSelf.list",
                 "self.map['a'] == 1", "self.map.a == 'a'", "self.map.all(key, key.startsWith('a'))",
                 "self.s.matches('(')", "self.s.matches('^a+$')", "self.n.startsWith('a')",
                 "has(self.s) == has(self.n)",
                 "(has(self.s) ? 1 : 0) + (has(self.n) ? 1 : 0) == 1", "self.?n.orValue(0) >= 0", "self.s in ['a']",
                 "type(self.either) == int ? self.either > 0 : self.either.endsWith('%')", "-self.n < self.n % 2"):
        k.see(rule, define(k, FIELDS | {RULES: [{"rule": rule}]}))


def case_options_of_rules(k):
    for options in ({"fieldPath": ".n"}, {"fieldPath": ".other"}, {"fieldPath": "n"}, {"fieldPath": ".map['a.b']"},
                    {"fieldPath": ".list[0]"}, {"fieldPath": ".n.more"}, {"optionalOldSelf": True},
                    {"optionalOldSelf": False}, {"messageExpression": "self.n"},
                    {"messageExpression": "'is ' + self.s"}, {"messageExpression": "'is ' + self.n"},
                    {"rule": "!oldSelf.hasValue() || oldSelf.value().n == self.n", "optionalOldSelf": True},
                    {"rule": "oldSelf.?n.orValue(0) <= self.n", "optionalOldSelf": True}):
        k.see(json.dumps(options), define(k, FIELDS | {RULES: [{"rule": "true"} | options]}))


def case_defaults_obey_rules(k):
    positive = {RULES: [{"rule": "self > 0"}]}
    inner = struct(n=INTEGER | {"default": 1}) | {"default": {}}
    for what, schema in {"good": INTEGER | positive | {"default": 1}, "bad": INTEGER | positive | {"default": 0},
                         "in a list": array(INTEGER | positive) | {"default": [1, 0], "maxItems": 5},
                         "immutable": INTEGER | {"default": 0, RULES: [{"rule": "self == oldSelf"}]},
                         "relies on another": inner | {RULES: [{"rule": "self.n > 0"}]}}.items():
        k.see(what, define(k, struct(a=schema)))


def case_stored_versions_and_conversion(k):
    crds = Resource(k, "CustomResourceDefinition")
    bare = definition(k)
    bare["spec"]["conversion"] = {"strategy": "Webhook"}
    k.see("no webhook", outcome(crds.post(bare, dryRun="All")))
    with widgets(k):
        name = bare["metadata"]["name"]
        k.see("status", outcome(crds.merge(f"{name}/status", {"status": {"storedVersions": ["v0", "v1"]}})))
        k.see("the next change", crds.merge(name, {"metadata": {"labels": {"a": "b"}}}).body["details"]["causes"])


def case_applied_nulls(k):
    schema = struct(list=array(STRING), free=STRING | {"nullable": True}, n=INTEGER | {"default": 1}, s=STRING)
    with widgets(k, version(schema, subresources={"status": {}})) as served:
        for field in schema["properties"]:
            reply = served.apply("m", field, spec={field: None}, status=None)
            k.see(field, [outcome(reply), reply.body.get("spec")])
        k.see("a create", served.create("a", spec={"list": None, "s": "a"})["spec"])
        k.see("over a value", outcome(served.apply("m", "a", force=True, spec={"s": None})))


def case_custom_objects(k):
    scale = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
    with widgets(k, version(subresources={"scale": scale})) as served:
        k.see("another kind", outcome(served.post(served.body("a") | {"kind": "Gadget"})))
        finalizers = ["z", "a.example", "a.example/b", "orphan"]
        k.see("finalizers", warnings(served.dry_create("a", {"finalizers": finalizers})))
        served.create("a", {"finalizers": ["old"]})
        k.see("one more", warnings(served.merge("a", {"metadata": {"finalizers": ["old", "new"]}})))
        ok(served.merge("a", {"metadata": {"finalizers": None}}))
        k.see("no replicas", whole(served.get("a/scale")))
        k.see("too many", served.merge("a", {"spec": {"replicas": 2**31}}).body["details"]["causes"])
        k.see("no name", whole(served.merge("a", {"metadata": {"name": None}})))


def case_paths_of_columns(k):
    paths = [".spec.list[-1:].n", ".spec.list[1:2].n", ".spec.list[:].n", "..deep", ".spec.list[?(@.n>1)].n",
             ".spec.list[?(@.n<=1)].n", ".spec.list[5:].n"]
    columns = [{"name": f"c{i}", "type": "integer", "jsonPath": path} for i, path in enumerate(paths)]
    with widgets(k, version(additionalPrinterColumns=columns)) as served:
        served.create("a", spec={"list": [{"n": 1}, {"n": 2, "deep": 7}, {"n": 3}]})
        k.see("cells", ok(served.get("a", accept=TABLE))["rows"][0]["cells"])


def case_approval(k):
    requests = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
    spec = {"request": SIGNING_REQUEST, "signerName": "example.com/signer", "usages": ["client auth"]}
    ok(k.request("POST", requests, {"metadata": {"name": k.ns}, "spec": spec}))

    def decide(*conditions):
        patch = {"status": {"conditions": [{"type": kind, "status": status} for kind, status in conditions]}}
        return outcome(k.request("PATCH", f"{requests}/{k.ns}/approval", patch, content_type=MERGE))

    try:
        k.see("half-hearted", decide(("Approved", "False")))
        k.see("both", decide(("Approved", "True"), ("Denied", "True")))
        k.see("twice", decide(("Approved", "True"), ("Approved", "True")))
        k.see("kubectl", [line.split()[-1] for line in output(k, f"certificate approve {k.ns}")])
        k.see("status", whole(k.request("GET", f"{requests}/{k.ns}"))["body"]["status"])
        k.see("taken back", decide(("Denied", "True")))
        k.see("a remark", decide(("Approved", "True"), ("Checked", "False")))
    finally:
        k.request("DELETE", f"{requests}/{k.ns}")


def case_reviews_must_ask_something(k):
    access, verb = "/apis/authorization.k8s.io/v1", {"verb": "get"}
    for what, path, spec in (
            ("nothing", f"{access}/selfsubjectaccessreviews", {}),
            ("both", f"{access}/selfsubjectaccessreviews", {"resourceAttributes": verb, "nonResourceAttributes": verb}),
            ("nobody", f"{access}/subjectaccessreviews", {"resourceAttributes": verb}),
            ("a group", f"{access}/subjectaccessreviews", {"resourceAttributes": verb, "groups": ["a"]}),
            ("nowhere", f"{access}/selfsubjectrulesreviews", {}),
            ("no token", "/apis/authentication.k8s.io/v1/tokenreviews", {})):
        k.see(what, outcome(k.request("POST", path, {"spec": spec})))


def case_unknown_fields_in_selectors(k):
    for kind in ("ConfigMap", "Deployment", "Job", "Pod", "Secret", "Service", "StatefulSet"):
        k.see(kind, whole(Resource(k, kind).list(fieldSelector="a=b")))


def case_the_record_of_a_server_side_apply(k):
    maps = Resource(k, "ConfigMap")
    for flag in ("", "--server-side", ""):
        k.see(f"apply {flag} {maps.get('a').code}", output(k, f"apply {flag} -f -", maps.body("a", data={"a": "1"})))


def case_index_and_probes(k):
    paths = ok(k.request("GET", "/"))["paths"]
    k.see("paths", [path for path in paths if path.startswith(("/api/", "/apis/apps", "/version"))])
    k.see("verbose", ok(k.request("GET", "/readyz", verbose="")).splitlines()[-1])
