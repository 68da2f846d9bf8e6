"""ValidatingAdmissionPolicies, and the CEL that they share with definitions."""

import re
from contextlib import contextmanager

from _access import RBAC, granted_everywhere, impersonating, robot, rule, said
from _api import (
    INTEGER,
    STRING,
    Resource,
    array,
    complaints,
    definition,
    ok,
    outcome,
    see_spec_refusals,
    struct,
    temporary,
    version,
    workload,
)
from _webhooks import on

PARAMS = {"paramKind": {"apiVersion": "v1", "kind": "LimitRange"}}
SIZE = {"expression": "object.data.size == params.metadata.annotations.size"}


@contextmanager
def policy(k, *validations, binding=None, rules=(), **spec):
    """It is for what has the label `judged`. It shows that it acts by refusing or warning of such a Secret."""
    resources = {
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": k.ns}},
        "objectSelector": {"matchLabels": {"judged": "yes"}},
    }
    spec = {
        "matchConstraints": {"resourceRules": [*on("configmaps secrets", "*"), *rules]},
        "validations": [{"expression": "request.resource.resource != 'secrets'"}, *validations],
        **spec,
    }
    binding = {"policyName": k.ns, "validationActions": ["Deny"], "matchResources": resources} | (binding or {})
    with (
        temporary(k, "ValidatingAdmissionPolicy", spec=spec),
        temporary(k, "ValidatingAdmissionPolicyBinding", spec=binding),
    ):
        k.until("the policy", lambda: said(judged(k, "Secret")) != [201])
        yield


def judged(k, kind="ConfigMap", name="a", **fields):
    return Resource(k, kind).dry_create(name, {"labels": {"judged": "yes"}}, **fields)


def param(k, name, size):
    Resource(k, "LimitRange").create(name, {"annotations": {"size": size}, "labels": {"param": "yes"}})


def case_messages_and_reasons(k):
    def unless(name, **fields):
        return {"expression": f"object.metadata.name != '{name}'", **fields}

    with policy(
        k,
        unless("plain"),
        unless("message", message="no"),
        unless("reason", reason="Forbidden"),
        unless("made", message="no", messageExpression="'not ' + object.metadata.name"),
        unless("broken", message="no", messageExpression="string(object.data.absent)"),
    ):
        for name in ("plain", "message", "reason", "made", "broken"):
            k.see(name, judged(k, name=name).body)
        k.see("good", judged(k, name="good").code)
        k.see("not selected", Resource(k, "ConfigMap").dry_create("plain").code)


def case_warn_and_audit(k):
    with policy(
        k,
        {"expression": "false", "message": "one"},
        {"expression": "false", "message": "two"},
        binding={"validationActions": ["Warn", "Audit"]},
    ):
        k.see("reply", said(judged(k)))


def case_errors_fail(k):
    with policy(k, {"expression": "object.data.size == '1'"}):
        k.see("reply", said(judged(k)))


def case_errors_can_be_ignored(k):
    with policy(k, {"expression": "object.data.size == '1'"}, failurePolicy="Ignore"):
        k.see("codes", [judged(k).code, judged(k, data={"size": "2"}).code])


def case_old_object_and_request(k):
    maps = Resource(k, "ConfigMap")
    maps.create("a", {"labels": {"judged": "yes"}}, data={"k": "1"})
    told = (
        "request.operation + ' ' + request.kind.kind + ' ' + request.userInfo.username + ' ' + "
        "namespaceObject.metadata.name + ' ' + (oldObject == null ? '-' : oldObject.data.k) + "
        "(object == null ? '-' : object.data.k)"
    )
    with policy(k, {"expression": "false", "messageExpression": told}):
        k.see("create", said(judged(k, data={"k": "0"})))
        k.see("update", said(maps.merge("a", {"data": {"k": "2"}})))
        k.see("delete", said(maps.delete("a")))


def case_variables(k):
    variables = [
        {"name": "keys", "expression": "object.data.map(key, key)"},
        {"name": "count", "expression": "size(variables.keys)"},
        {"name": "unused", "expression": "object.absent"},
    ]
    with policy(
        k, {"expression": "variables.count < 2", "messageExpression": "string(variables.count)"}, variables=variables
    ):
        for data in ({"a": ""}, {"a": "", "b": ""}):
            k.see(f"{len(data)} keys", said(judged(k, data=data)))
        k.see("an error", judged(k).code)


def case_match_conditions(k):
    conditions = [{"name": "a", "expression": "object.kind == 'Secret' || object.data.check == 'yes'"}]
    with policy(k, {"expression": "false"}, matchConditions=conditions):
        for check in ("yes", "no"):
            k.see(check, judged(k, data={"check": check}).code)
        k.see("an error", said(judged(k)))


def case_params_by_name(k):
    with policy(k, SIZE, **PARAMS, binding={"paramRef": {"name": "limit", "parameterNotFoundAction": "Deny"}}):
        k.until("params to be read", lambda: "no params" in judged(k).body["message"])
        k.see("missing", said(judged(k)))
        param(k, "limit", "1")
        k.until("the params", lambda: judged(k, data={"size": "1"}).code == 201)
        k.see("other", said(judged(k, data={"size": "2"})))


def case_params_by_selector(k):
    param(k, "a", "1")
    reference = {"selector": {"matchLabels": {"param": "yes"}}, "namespace": k.ns, "parameterNotFoundAction": "Allow"}
    with policy(k, SIZE, **PARAMS, binding={"paramRef": reference}):
        k.until("the params", lambda: judged(k, data={"size": "1"}).code == 201)
        param(k, "b", "2")
        k.see("each must agree", k.until("a denial", lambda: judged(k, data={"size": "1"}).code == 422))
        ok(Resource(k, "LimitRange").delete_all())
        k.see("none", k.until("it to pass", lambda: judged(k, data={"size": "3"}).code == 201))


def case_excluded_resources_and_names(k):
    constraints = {"resourceRules": on("*", "*"), "excludeResourceRules": on(resourceNames=["spared"])}
    with policy(k, {"expression": "false"}, matchConstraints=constraints):
        k.see("codes", [judged(k, name=name).code for name in ("a", "spared")])


def case_typed_fields_of_a_workload(k):
    check = "object.spec.replicas <= 2 && object.spec.template.spec.containers.all(c, !c.image.endsWith(':latest'))"
    with policy(k, {"expression": check}, rules=on("deployments", groups="apps")):
        k.see("codes", [judged(k, "Deployment", spec=workload(replicas=count)).code for count in (2, 3)])


def case_authorizer(k):
    checks = [
        "authorizer.group('').resource('secrets').namespace(request.namespace).name('a').check('get').allowed()",
        "authorizer.requestResource.check('delete').allowed()",
        "authorizer.path('/healthz').check('get').allowed()",
        (
            "authorizer.serviceAccount('kube-system', 'job-controller')"
            ".group('').resource('pods').check('create').allowed()"
        ),
        "authorizer.group('').resource('pods').subresource('log').labelSelector('a=b').check('get').errored()",
    ]
    client = robot(k, rule("create", "configmaps"), rule("get", "secrets", names="a"))
    validations = [{"expression": check, "message": f"not {index}"} for index, check in enumerate(checks)]
    with policy(k, *validations, binding={"validationActions": ["Warn"]}):
        k.see("robot", said(judged(client)))
        k.see("master", said(judged(impersonating(k, "root", Group="system:masters"))))


def case_mistakes_in_a_policy(k):
    good = {"matchConstraints": {"resourceRules": on()}, "validations": [{"expression": "true"}]}
    see_spec_refusals(
        k,
        "ValidatingAdmissionPolicy",
        good,
        nothing={"validations": [], "matchConstraints": None},
        no_rules={"matchConstraints": {}},
        policy={"failurePolicy": "Retry"},
        params={"paramKind": {}},
        empty={"validations": [{"expression": " ", "reason": "Gone", "message": "a\nb"}]},
        variable={"variables": [{"name": "a-b", "expression": "1"}]},
    )
    for source in (
        "1 +",
        "other.a",
        "params.a == 1",
        "'text'",
        "variables.a",
        "math.abs(1) == 1",
        "cel.bind(a, true, a)",
        "base64.encode(b'a') == ''",
        "[1].sort() == [1]",
        "[1].sortBy(a, a) == [1]",
        "lists.range(1) == [0]",
        "object.data.a",
        "oldObject.data['a']",
        "request.dryRun",
        "request.uid == ''",
        "request.userInfo.username == ''",
        "namespaceObject.kind == ''",
        "namespaceObject.metadata.name == ''",
    ):
        reply = Resource(k, "ValidatingAdmissionPolicy").dry_create(
            k.ns, spec=good | {"validations": [{"expression": source}]}
        )
        k.see(source, outcome(reply))


def case_a_policy_judges_webhook_configurations(k):
    kinds = on("validatingwebhookconfigurations validatingadmissionpolicybindings", "*")
    rules = [kind | {"apiGroups": ["admissionregistration.k8s.io"]} for kind in kinds]
    with policy(k, {"expression": "false"}, rules=rules):
        k.see("webhooks", judged(k, "ValidatingWebhookConfiguration").code)
        spec = {"policyName": "a", "validationActions": ["Deny"]}
        k.see("binding", judged(k, "ValidatingAdmissionPolicyBinding", spec=spec).code)


def case_mistakes_in_a_binding(k):
    see_spec_refusals(
        k,
        "ValidatingAdmissionPolicyBinding",
        {"policyName": "a", "validationActions": ["Deny"]},
        nothing={"policyName": "", "validationActions": []},
        both={"validationActions": ["Deny", "Warn"]},
        unknown={"validationActions": ["Log"]},
        params={"paramRef": {}},
        two_ways={"paramRef": {"name": "a", "selector": {}, "parameterNotFoundAction": "Deny"}},
    )


def case_params_must_be_readable_by_the_author(k):
    policies = Resource(robot(k), "ValidatingAdmissionPolicy")
    spec = {"matchConstraints": {"resourceRules": on()}, "validations": [{"expression": "true"}]}
    with granted_everywhere(k, rule("create", "validatingadmissionpolicies", "admissionregistration.k8s.io")):
        k.see("none", outcome(policies.dry_create(k.ns, spec=spec)))
        k.see(
            "roles",
            outcome(policies.dry_create(k.ns, spec=spec | {"paramKind": {"apiVersion": f"{RBAC}/v1", "kind": "Role"}})),
        )


def holds(k, *sources):
    """Observes whether each expression is true, as a rule of a policy."""
    validations = [
        {"expression": f"object.metadata.name != 'e{index}' || {source}"} for index, source in enumerate(sources)
    ]
    with policy(k, *validations):
        for index, source in enumerate(sources):
            reply = judged(k, name=f"e{index}")
            k.see(source, "error" if "resulted in error" in reply.body.get("message", "") else reply.code == 201)


def case_cel_with_two_variables(k):
    holds(
        k,
        "{'a': 1, 'b': 2}.all(k, v, size(k) == 1 && v > 0)",
        "[5, 6].exists(i, v, i == 1 && v == 6)",
        "[5, 5].existsOne(i, v, v == 5)",
        "[5, 6].transformList(i, v, i + v) == [5, 7]",
        "[5, 6].transformList(i, v, i > 0, v) == [6]",
        "{'a': 1}.transformMap(k, v, v + 1) == {'a': 2}",
        "['x', 'y'].transformMap(i, v, v == 'y', v) == {1: 'y'}",
        "{'a': 1}.transformMapEntry(k, v, {v: k}) == {1: 'a'}",
        "size([1, 1].transformMapEntry(i, v, {v: i})) == 1",
        "[[1], [2]].all(i, v, v.all(j, w, w == i + 1 && j == 0))",
    )


def case_cel_optionals(k):
    holds(
        k,
        "[1, 2].first().value() == 1 && [1, 2].last().value() == 2 && ![].first().hasValue()",
        "optional.of(1).optMap(x, x + 1).value() == 2",
        "!optional.none().optFlatMap(x, optional.of(x)).hasValue()",
        "object.?data.?a.orValue('b') == 'b'",
        "[?object.?data].size() == 0",
    )


def case_cel_semver(k):
    holds(
        k,
        "isSemver('1.2.3-a+b') && !isSemver('v1.2') && isSemver('v1.2', true)",
        "semver('1.2.3').major() + semver('1.2.3').minor() + semver('1.2.3').patch() == 6",
        "semver('1.0.0-rc.2').isLessThan(semver('1.0.0-rc.10'))",
        "semver('1.0.0+a').compareTo(semver('1.0.0+b')) == 0",
        "semver('01.2', true).isGreaterThan(semver('1.1.9'))",
        "semver('1').major() == 1",
        "semver('1.0.0+a') == semver('1.0.0')",
    )


def case_cel_addresses_and_urls(k):
    holds(
        k,
        "ip('169.254.0.1').isLinkLocalUnicast() && ip('fe80::1').isLinkLocalUnicast()",
        "ip('224.0.0.1').isLinkLocalMulticast() && ip('ff02::1').isLinkLocalMulticast()",
        "ip('10.0.0.1').isGlobalUnicast() && !ip('255.255.255.255').isGlobalUnicast() && !ip('::1').isGlobalUnicast()",
        "cidr('10.1.2.3/8').masked() == cidr('10.0.0.0/8')",
        "string(cidr('10.1.2.3/8').masked()) == '10.0.0.0/8'",
        "string(ip('::1')) == '::1' && string(1) == '1'",
        "isIP('::ffff:1.2.3.4')",
        "url('https://a.example/?k=1&k=2&j=a+b').getQuery() == {'k': ['1', '2'], 'j': ['a b']}",
    )


def case_cel_formats(k):
    pairs = {
        "dns1123LabelPrefix": ("a-", "-a"),
        "dns1123SubdomainPrefix": ("a.b-", "A"),
        "dns1035LabelPrefix": ("a-", "1"),
        "uri": ("https://a.example", "a"),
        "uuid": ("00000000-0000-4000-8000-000000000000", "a"),
        "byte": ("YQ==", "!"),
        "date": ("2020-01-02", "2020-13-02"),
        "datetime": ("2020-01-02T03:04:05Z", "2020-01-02"),
    }
    holds(
        k,
        "format.named('dns1123Label').value().validate('A').hasValue() && !format.named('no').hasValue()",
        *(
            f"!format.{name}().validate('{good}').hasValue() && format.{name}().validate('{bad}').hasValue()"
            for name, (good, bad) in pairs.items()
        ),
    )


def see_costs(k, **schemas):
    """Observes by how much Kubernetes' estimate puts each schema over the limits."""
    for what, schema in schemas.items():
        found = complaints(Resource(k, "CustomResourceDefinition").post(definition(k, version(schema)), dryRun="All"))
        k.see(what, found if found == 201 else [re.sub(r" \(try .*", "", line) for line in found])


def ruled(schema, source, **fields):
    return schema | {"x-kubernetes-validations": [{"rule": source, **fields}]}


def case_cost_of_loops(k):
    numbers, unique = array(INTEGER), "self.all(a, self.exists_one(b, a == b))"
    see_costs(
        k,
        one_loop=ruled(numbers, "self.all(a, a > 0)"),
        nested=ruled(numbers, unique),
        bounded=ruled(numbers | {"maxItems": 1000}, unique),
        too_loosely=ruled(numbers | {"maxItems": 5000}, unique),
        filtered=ruled(numbers, "self.filter(a, a > 0).map(a, a + 1).all(a, a < 9)"),
        members=ruled(numbers | {"maxItems": 9000}, "self.all(a, a in self)"),
        two_variables=ruled(numbers | {"maxItems": 5000}, "self.all(i, a, self.all(j, b, i == j || a != b))"),
    )


def case_cost_of_strings(k):
    short, pattern = STRING | {"maxLength": 63}, "self.matches('^[a-z]+([-a-z0-9]*[a-z0-9])?$')"
    labels = {"type": "object", "additionalProperties": short}
    see_costs(
        k,
        alone=ruled(STRING, pattern),
        in_a_list=array(ruled(STRING, pattern)),
        in_a_short_list=array(ruled(STRING, pattern)) | {"maxItems": 10},
        short_in_a_list=array(ruled(short, pattern)),
        of_a_map=ruled(labels, "self.all(key, self[key].contains('abc'))"),
        keys=ruled(labels, "self.all(key, key.matches('^a+$'))"),
        split=array(ruled(STRING, "self.lowerAscii().split('.').size() < 3")) | {"maxItems": 30},
        unchanged=array(ruled(struct("a", a=STRING, b=STRING), "self.a == self.b")) | {"maxItems": 100},
        enumerated=array(ruled(struct("a", a=STRING | {"enum": ["x", "y"]}), "self.a.contains('x')")),
    )


def case_cost_of_messages_and_of_a_whole_schema(k):
    costly = ruled(array(INTEGER), "self.all(a, a > 0)")
    see_costs(
        k,
        number=ruled(INTEGER, "self > 0", messageExpression="'not ' + string(self)"),
        text=ruled(STRING, "self != ''", messageExpression="'not ' + self"),
        formatted=ruled(INTEGER, "self > 0", messageExpression="'not %d'.format([self])"),
        many=struct(
            **{f"a{index:02}": costly for index in range(12)},
            **{f"b{index}": ruled(array(INTEGER), "self.all(a, a > 0 - 0)") for index in range(4)},
        ),
    )
