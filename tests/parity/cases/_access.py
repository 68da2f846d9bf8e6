"""Helpers for the access_* and admission_* cases: other users, their rights, and certificates."""

import base64
import json
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from _api import Resource, ok, temporary, warnings

AUTHENTICATION = "/apis/authentication.k8s.io/v1"
AUTHORIZATION = "/apis/authorization.k8s.io/v1"
RBAC = "rbac.authorization.k8s.io"


def said(reply):
    """The code and any message, with the warnings if there are some."""
    message = [reply.body["message"]] if reply.code >= 300 and isinstance(reply.body, dict) else []
    return [reply.code, *message, *warnings(reply)]


def bearer(k, token):
    return k.using({"Authorization": f"Bearer {token}"})


def impersonating(k, user, **others):
    headers = {f"Impersonate-{name.replace('_', '-')}": value for name, value in others.items()}
    return k.using({"Impersonate-User": user} | headers, is_admin=True)


def account_name(k, name="robot"):
    return f"system:serviceaccount:{k.ns}:{name}"


def request_token(k, name="robot", **spec):
    body = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": spec}
    return k.request("POST", k.path("serviceaccounts", f"{name}/token"), body)


def token(k, name="robot", **spec):
    return ok(request_token(k, name, **spec))["status"]["token"]


def robot(k, *rules):
    """A client for a new ServiceAccount that has these rules in the case's namespace."""
    Resource(k, "ServiceAccount").create("robot")
    if rules:
        grant(k, "robot", *rules)
    return bearer(k, token(k))


def claims(jwt):
    return json.loads(base64.urlsafe_b64decode(jwt.split(".")[1] + "=="))


def who(client):
    """Whom the server takes a client for, without what differs from run to run."""
    reply = client.request("POST", f"{AUTHENTICATION}/selfsubjectreviews", {})
    return blurred(reply.body["status"]["userInfo"]) if reply.code < 300 else said(reply)


def blurred(user):
    extra = {key: "_" if key.endswith("id") else values for key, values in user.get("extra", {}).items()}
    return user | ({"uid": "_"} if len(user.get("uid", "")) > 30 else {}) | ({"extra": extra} if extra else {})


def rule(verbs, resources, groups="", names=None):
    return {"verbs": verbs.split(), "resources": resources.split(), "apiGroups": groups.split(" ")} | (
        {"resourceNames": names.split()} if names else {})


def subject(k, name="robot"):
    return {"kind": "ServiceAccount", "name": name, "namespace": k.ns}


def review(k, user, groups=(), **attributes):
    field = "nonResourceAttributes" if "path" in attributes else "resourceAttributes"
    spec = {"user": user, "groups": groups, field: attributes}
    return ok(k.request("POST", f"{AUTHORIZATION}/subjectaccessreviews", {"spec": spec}))["status"]


def await_rule(k, granted, namespace):
    """Kubernetes' authorizer reads caches, so a binding takes a moment to act."""
    resource, _, subresource = granted.get("resources", [""])[0].partition("/")
    about = {"path": granted["nonResourceURLs"][0]} if "nonResourceURLs" in granted else {
        "namespace": namespace, "resource": resource, "subresource": subresource, "group": granted["apiGroups"][0],
        "name": granted.get("resourceNames", [""])[0]}
    k.until("a binding to act", lambda: review(k, account_name(k), verb=granted["verbs"][0], **about)["allowed"])


def grant(k, name, *rules):
    Resource(k, "Role").create(name, rules=rules)
    Resource(k, "RoleBinding").create(name, roleRef={"kind": "Role", "name": name}, subjects=[subject(k)])
    await_rule(k, rules[0], k.ns)


@contextmanager
def granted_everywhere(k, *rules):
    binding = {"roleRef": {"kind": "ClusterRole", "name": k.ns}, "subjects": [subject(k)]}
    with temporary(k, "ClusterRole", rules=rules), temporary(k, "ClusterRoleBinding", **binding):
        await_rule(k, rules[0], "")
        yield


@contextmanager
def authority():
    """The path, but for .crt and .key, of a new certificate authority."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([Path(__file__).parent.parent / "make-authority", f"{folder}/authority"], check=True)
        yield f"{folder}/authority"


@contextmanager
def certificate(issuer, name, *extensions):
    """A file with a new key and its certificate."""
    with tempfile.NamedTemporaryFile() as file:
        line = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                "-subj", name, "-CA", f"{issuer}.crt", "-CAkey", f"{issuer}.key", "-keyout", "/dev/stdout"]
        line += [word for it in ("basicConstraints=CA:FALSE", *extensions) for word in ("-addext", it)]
        file.write(subprocess.run(line, check=True, capture_output=True).stdout)
        file.flush()
        yield file.name
