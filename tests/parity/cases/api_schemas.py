"""What a CustomResourceDefinition may say, and what follows from it."""

from _api import (ANYTHING, INTEGER, RULES, STRING, TABLE, Resource, array, conditions, definition, generation, kubectl,
                  names, ok, outcome, output, owner, stable, story, struct, version, warnings, widgets)


def ruled(schema, *rules):
    return schema | {RULES: [rule if isinstance(rule, dict) else {"rule": rule} for rule in rules]}


def messages(reply):
    return reply.code if reply.code < 300 else sorted(
        f"{cause.get('field')}: {cause['message']}" for cause in reply.body["details"]["causes"])


def redefine(k, *versions):
    ok(Resource(k, "CustomResourceDefinition").merge(f"widgets.{k.ns}.example.com", {"spec": {"versions": versions}}))


def case_unsound_schemas(k):
    keyed = struct(name=STRING)
    for what, schema in {
            "no type": struct(a={}), "an unknown type": struct(a={"type": "text"}), "no items": {"type": "array"},
            "a reference": struct(a=STRING | {"$ref": "#/x"}), "unique items": array(STRING) | {"uniqueItems": True},
            "a pattern": STRING | {"pattern": "("}, "a default of another type": struct(a=INTEGER | {"default": "x"}),
            "properties and a map": struct(a=STRING) | {"additionalProperties": STRING},
            "a map without keys": array(keyed, "map"), "an optional key": array(keyed, "map", ["name"]),
            "an unknown list type": array(STRING, "bag"), "a set of objects": array(keyed, "set"),
            "a type in an alternative": STRING | {"anyOf": [STRING]},
            "int or string": {"x-kubernetes-int-or-string": True, "anyOf": [INTEGER, STRING]},
            "syntax": ruled(keyed, "self.name =="), "an unknown field": ruled(keyed, "self.size > 1"),
            "an unknown function": ruled(keyed, "self.name.shout()"), "an unknown variable": ruled(keyed, "other > 1"),
            "history in a plain list": array(ruled(INTEGER, "self >= oldSelf")) | {"maxItems": 3}}.items():
        k.see(what, outcome(Resource(k, "CustomResourceDefinition").post(definition(k, version(schema)), dryRun="All")))


def case_unsound_definitions(k):
    crds = Resource(k, "CustomResourceDefinition")
    column = {"name": "A", "type": "text", "jsonPath": "spec"}
    scale = {"specReplicasPath": ".status.a", "statusReplicasPath": ".status.a"}
    for what, body in {"a column": definition(k, version(additionalPrinterColumns=[column])),
                       "a scale": definition(k, version(subresources={"scale": scale})),
                       "a selectable field": definition(k, version(selectableFields=[{"jsonPath": ".spec.a"}])),
                       "a short name": definition(k, shortNames=["A"]), "a list kind": definition(k, listKind="Widget"),
                       "a repeated version": definition(k, version(), version(storage=False))}.items():
        k.see(what, outcome(crds.post(body, dryRun="All")))
    with widgets(k):
        name = f"widgets.{k.ns}.example.com"
        k.see("another scope", outcome(crds.merge(name, {"spec": {"scope": "Cluster"}})))
        k.see("a stored version goes", outcome(crds.merge(name, {"spec": {"versions": [version(name="v2")]}})))


def case_messages(k):
    schema = struct(
        low=INTEGER | {"minimum": 1, "exclusiveMinimum": True}, step={"type": "number", "multipleOf": 0.5},
        word=STRING | {"minLength": 2}, when=STRING | {"format": "date-time"}, address=STRING | {"format": "ipv4"},
        some=array(STRING) | {"minItems": 1}, tags=array(STRING, "set"), level=INTEGER | {"enum": [1, 2]},
        sizes={"type": "object", "additionalProperties": INTEGER, "maxProperties": 2},
        either=struct(a=STRING, b=STRING) | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
        small=INTEGER | {"format": "int32"}, inner=ANYTHING | {"x-kubernetes-embedded-resource": True})
    with widgets(k, version(schema)) as objects:
        for what, spec in {
                "exclusive": {"low": 1}, "multiple": {"step": 0.7}, "fraction": {"low": 2.5}, "short": {"word": "a"},
                "time": {"when": "noon"}, "address": {"address": "::1"}, "few": {"some": []}, "null": {"some": [None]},
                "repeated": {"tags": ["a", "a"]}, "enum": {"level": 3}, "map": {"sizes": {"a": "1"}},
                "many": {"sizes": {"a": 1, "b": 1, "c": 1}}, "both": {"either": {"a": "", "b": ""}},
                "neither": {"either": {}}, "int32": {"small": 2**31}, "embedded": {"inner": {"kind": "Pod"}},
                "valid": {"low": 2, "step": 1.5, "when": "2020-01-01T00:00:00+01:00", "either": {"a": ""}}}.items():
            k.see(what, messages(objects.dry_create("a", spec=spec)))
        k.see("no kind", objects.post({"metadata": {"name": "a"}}).code)


def case_rules(k):
    short = STRING | {"maxLength": 20}
    schema = ruled(
        struct(size=INTEGER, ratio=ruled({"type": "number"}, "self <= 1.0"), wait=short | {"format": "duration"},
               limits={"type": "object", "maxProperties": 3, "additionalProperties": ruled(INTEGER, "self < 9")},
               memory=ruled(short, "quantity(self).isLessThan(quantity('1Gi'))"), namespace=short,
               names=ruled(array(short) | {"maxItems": 4}, "self.all(a, self.exists_one(b, a == b))")),
        {"rule": "self.size < 9", "messageExpression": "'size is ' + (self.size > 99 ? 'huge' : 'large')"},
        {"rule": "self.size != 5", "reason": "FieldValueForbidden", "fieldPath": ".size", "message": "not five"},
        "!has(self.wait) || self.wait < duration('1m')", "self.?namespace.orValue('') != 'kube-system'")
    with widgets(k, version(schema)) as objects:
        for what, spec in {"valid": {"ratio": 1, "wait": "5s", "memory": "1G", "names": ["a", "b"]},
                           "expression": {"size": 100}, "path": {"size": 5}, "absent": {"size": None},
                           "number": {"ratio": 2}, "duration": {"wait": "1h"}, "map": {"limits": {"a": 9}},
                           "quantity": {"memory": "2G"}, "list": {"names": ["a", "a"]},
                           "keyword": {"namespace": "kube-system"}, "blocked": {"size": "1"}}.items():
            k.see(what, messages(objects.dry_create("a", spec={"size": 1} | spec)))


def case_what_expressions_come_to(k):
    """An expression that fails gives the rule's plain message."""
    expressions = [
        "'%s'.format([[dyn(1), dyn('a'), dyn(1.5), dyn(null)]])", "'%s'.format([{'b': 1, 'a': 2}])",
        "'%s'.format([1.5])", "'%s'.format([[duration('1m')]])", "'%.2f'.format([1234.567])",
        "'%f'.format([dyn(self.size)])", "'%d %b %o %x %X'.format([-10, 5, 8, 255, 'a'])",
        "'%s'.format([self.size > 0])", "strings.quote('a\"b')", "string(1e21)", "string(100000000.0)",
        "string(123456.0)", "string(1234567.0)", "string('abc'.lastIndexOf('c', 9))", "string(0.00001)",
        "string(duration('1h1.5s'))", "string(timestamp('9999-12-31T23:59:59Z'))",
        "string(timestamp('2025-01-01T00:00:00.50Z'))", "string(duration('1500ms').getMilliseconds())",
        "string(timestamp('2025-03-01T00:30:00Z').getDayOfYear('-01:00'))", "string(int(duration('1s')))",
        "string(-7 / 2)", "string(-7 % 2)", "string(int(-1.9))", "string(uint(self.size - 2))",
        "'héllo'.substring(1, 3)", "'abc'.charAt(4)", "string('abc'.indexOf('c', 9))",
        "string('abcb'.lastIndexOf('b', 2))", "'a,b,c'.split(',', 2)[1]", "'abc'.split('', 2)[1]",
        "'ab'.replace('', '-')", "'ab'.reverse()", "string([1, 2][self.size + 1])", "string([1, 2][?5].orValue(9))",
        "string({'a': 1}.?b.hasValue())", "string(self.size / (self.size - 1))", "string([0, 1].exists(x, 1 / x == 1))",
        "string(dyn(self.size) == 1.0)", "string([3, 1].sortBy(x, x)[0])", "string([1].first().value())",
        "string(optional.ofNonZeroValue(0).hasValue())"]
    rules = {it: {"rule": "false", "message": "it fails", "messageExpression": it} for it in expressions}
    definitions = Resource(k, "CustomResourceDefinition")
    for expression in expressions:
        tried = definition(k, version(ruled(struct(size=INTEGER), rules[expression])))
        if definitions.post(tried, dryRun="All").code > 299:
            k.see(expression, "refused")
            del rules[expression]
    fields = {f"f{index}": ruled(struct(size=INTEGER), rule) for index, rule in enumerate(rules.values())}
    with widgets(k, version(struct(**fields))) as objects:
        causes = objects.dry_create("a", spec={field: {"size": 1} for field in fields}).body["details"]["causes"]
        said = {cause["field"]: cause["message"] for cause in causes}
        for field, expression in zip(fields, rules, strict=True):
            k.see(expression, said[f"spec.{field}"].partition('"object": ')[2])


def case_transition_rules(k):
    part = struct("name", name=STRING | {"maxLength": 9}, size=ruled(INTEGER, "self >= oldSelf"))
    first = {"rule": "oldSelf.hasValue() || self == 1", "optionalOldSelf": True}
    with widgets(k, version(struct(parts=array(part, "map", ["name"]) | {"maxItems": 3},
                                   epoch=ruled(INTEGER, first)))) as objects:
        k.see("a late start", outcome(objects.dry_create("a", spec={"epoch": 2})))
        objects.create("a", spec={"epoch": 1, "parts": [{"name": "a", "size": 5}]})
        for what, spec in {"later": {"epoch": 2}, "a new item": {"parts": [{"name": "b", "size": 1}]},
                           "a moved item": {"parts": [{"name": "b"}, {"name": "a", "size": 4}]}}.items():
            k.see(what, outcome(objects.merge("a", {"spec": spec}, dryRun="All")))


def case_a_stricter_schema(k):
    with widgets(k, version(struct(a=INTEGER, b=INTEGER, c=INTEGER))) as objects:
        objects.create("a", spec={"a": 9, "b": 9, "c": 9})
        redefine(k, version(struct(a=INTEGER | {"maximum": 5}, b=ruled(INTEGER, "self < 5"),
                                   d=INTEGER | {"default": 1})))
        k.until("the new schema", lambda: "d" in ok(objects.get("a"))["spec"])
        k.see("read", ok(objects.get("a"))["spec"])
        k.see("a label", generation(objects.merge("a", {"metadata": {"labels": {"x": "1"}}})))
        k.see("another field", outcome(objects.merge("a", {"spec": {"d": 2}})))
        k.see("the fields at fault", outcome(objects.merge("a", {"spec": {"a": 8, "b": 8}})))


def case_columns_and_selectable_fields(k):
    paths = {"Ready": ("string", '.status.conditions[?(@.type=="Ready")].status'), "Tags": ("string", ".spec.tags"),
             "On": ("boolean", ".spec.on"), "Absent": ("integer", ".spec.absent"), "First": ("string", ".spec.tags[0]")}
    columns = [{"name": name, "type": kind, "jsonPath": path} for name, (kind, path) in paths.items()]
    schema = struct(colour=STRING, on={"type": "boolean"}, tags=array(STRING))
    selectable = [{"jsonPath": ".spec.colour"}, {"jsonPath": ".spec.on"}]
    with widgets(k, version(schema, additionalPrinterColumns=columns, selectableFields=selectable)) as objects:
        status = {"conditions": [{"type": "Other", "status": "False"}, {"type": "Ready", "status": "True"}]}
        objects.create("a", spec={"colour": "red", "on": True, "tags": ["x", "y"]}, status=status)
        objects.create("b", spec={})
        table = ok(objects.list(accept=TABLE))
        k.see("table", [table["columnDefinitions"][1:], [row["cells"] for row in table["rows"]]])
        for selector in ("spec.colour=red", "spec.colour=", "spec.on=true"):
            k.see(selector, names(objects.list(fieldSelector=selector)))
        k.see("another field", outcome(objects.list(fieldSelector="spec.tags=x")))
        k.see("the list", stable(ok(objects.list())["metadata"]))


def case_versions_and_deprecation(k):
    others = [version(name=name, storage=False) for name in ("v1beta2", "zeta", "v2alpha1", "v1beta10", "v3")]
    others[0] |= {"deprecated": True, "deprecationWarning": "move on"}
    with widgets(k, version(), *others):
        path = f"/apis/{k.ns}.example.com"
        k.until("discovery", lambda: str(k.request("GET", path).body).count("groupVersion") == 7)
        k.see("order", [entry["version"] for entry in ok(k.request("GET", path))["versions"]])
        k.see("warning", warnings(Resource(k, "Widget", f"{k.ns}.example.com/v1beta2").list()))


def case_a_name_that_is_taken(k):
    crds, name = Resource(k, "CustomResourceDefinition"), f"others.{k.ns}.example.com"
    with widgets(k):
        ok(crds.post(definition(k, plural="others", singular="other") | {"metadata": {"name": name}}))
        k.until("a verdict", lambda: len(conditions(ok(crds.get(name)))) == 2)
        k.see("taken", stable(ok(crds.get(name))["status"]["conditions"]))
    k.until("the name to be free", lambda: conditions(ok(crds.get(name)))["Established"] == "True")
    ok(crds.delete(name))


def case_watches_end_with_the_definition(k):
    with widgets(k) as objects:
        events = objects.watch(resourceVersion=objects.create("a")["metadata"]["resourceVersion"])
    k.see("events", story(events))


def case_custom_owners(k):
    maps = Resource(k, "ConfigMap")
    with widgets(k) as objects:
        parent = objects.create("parent")
        objects.create("child", {"ownerReferences": [owner(parent)]})
        maps.create("a", {"ownerReferences": [owner(parent)]})
        ok(objects.delete("parent"))
        k.until("the dependents to go", lambda: maps.get("a").code == 404 and not names(objects.list()), timeout=90)
        k.see("left", names(objects.list()))


def case_kubectl(k):
    with widgets(k, version(struct(size=INTEGER | {"description": "How many."}))) as objects:
        name = f"widgets.{k.ns}.example.com"
        k.until("discovery", lambda: kubectl(k, "api-resources --cached=false -o name").stdout.count(name))
        k.until("OpenAPI", lambda: kubectl(k, f"explain {name}").returncode == 0)
        k.see("explain", [line.split() for line in output(k, f"explain {name}.spec.size") if line])
        for size in (1, 2):
            k.see(f"apply {size}", output(k, "apply -f -", objects.body("a", spec={"size": size})))
        k.see("an unknown field", kubectl(k, "apply -f -", objects.body("a", spec={"colour": 1})).returncode)
        k.see("get", output(k, f"get {name}")[0].split())
