"""A webhook on loopback, for the admission_* cases."""

import base64
import json
import ssl
from contextlib import contextmanager
from pathlib import Path

from _access import authority, certificate
from _api import Resource, temporary
from _callee import Callee

ALLOWED = {"allowed": True}


def patched(*steps):
    return ALLOWED | {"patchType": "JSONPatch", "patch": base64.b64encode(json.dumps(steps).encode()).decode()}


def denied(**status):
    return {"allowed": False} | ({"status": status} if status else {})


def on(resources="configmaps", operations="CREATE", groups="", versions="*", **more):
    return [{"resources": resources.split(), "operations": operations.split(), "apiGroups": groups.split(" "),
             "apiVersions": versions.split(), **more}]


class Webhooks(Callee):
    """Answers each path with its function, which gives a response, or else a code and a whole body."""

    def __init__(self, k, ca_bundle):
        super().__init__()
        self.k, self.ca_bundle, self.answers = k, ca_bundle, {}

    def answer(self, name, review):
        answer = self.answers[name](review["request"])
        return answer if isinstance(answer, tuple) else {"apiVersion": review["apiVersion"], "kind": review["kind"],
                                                         "response": {"uid": review["request"]["uid"]} | answer}

    def client_config(self, name, answer):
        self.answers[name] = answer if callable(answer) else lambda _: answer
        return {"url": f"https://127.0.0.1:{self.server_port}/{name}", "caBundle": self.ca_bundle}

    def hook(self, name, answer=ALLOWED, **fields):
        return {"name": f"{name}.example.com", "clientConfig": self.client_config(name, answer), "rules": on(),
                "admissionReviewVersions": ["v1"], "sideEffects": "None",
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.k.ns}}, **fields}

    @contextmanager
    def installed(self, phase, *hooks):
        """Kubernetes reads configurations from a cache, so each gets one more webhook that tells when it acts."""
        selector = {"matchLabels": {"probe": phase}}
        probe = self.hook("probe", denied(code=418), rules=on("secrets"), objectSelector=selector)
        with temporary(self.k, f"{phase}WebhookConfiguration", webhooks=[probe, *hooks]):
            secrets = Resource(self.k, "Secret")
            self.k.until("the webhooks", lambda: secrets.dry_create("probe", {"labels": {"probe": phase}}).code == 418)
            self.calls.clear()
            yield

    def take(self):
        """The name and the request of each call since this was last asked."""
        calls, self.calls = self.calls, []
        return [(name, review["request"]) for name, review in calls]

    def called(self):
        return [name for name, _ in self.take()]


def bundle_of(issuer):
    return base64.b64encode(Path(f"{issuer}.crt").read_bytes()).decode()


@contextmanager
def webhooks(k):
    with authority() as issuer, certificate(issuer, "/CN=webhook", "subjectAltName=IP:127.0.0.1") as file:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(file)
        server = Webhooks(k, bundle_of(issuer))
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        with server.serving():
            yield server
