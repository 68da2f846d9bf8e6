"""CertificateSigningRequests: who approves one, what each signer asks of it, and what is issued."""

import base64
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path

from _access import account_name, granted_everywhere, impersonating, review, robot, rule, said, who
from _api import Resource, complaints, ok, temporary
from _workloads import quiet

GROUP = "certificates.k8s.io"
CLIENT, KUBELET, SERVING = (f"kubernetes.io/{name}" for name in (
    "kube-apiserver-client", "kube-apiserver-client-kubelet", "kubelet-serving"))
NODE = "/O=system:nodes/CN=system:node:a"
AS_CLIENT, AS_SERVER = (["digital signature", f"{side} auth"] for side in ("client", "server"))
CURVE = ("ec", "-pkeyopt", "ec_paramgen_curve:P-256")


def openssl(*words, stdin=None):
    return subprocess.run(["openssl", *words], input=stdin, check=True, capture_output=True).stdout


class Requests(Resource):
    """Those of one case, whose names begin with its namespace's."""

    def __init__(self, k, folder, undo):
        super().__init__(k, "CertificateSigningRequest", f"{GROUP}/v1", namespaced=False)
        self.folder, self.undo = folder, undo

    def ask(self, name, signer, subject, usages, names=None, key=CURVE, client=None, **spec):
        pem = openssl("req", "-new", "-newkey", *key, "-nodes", "-keyout", f"{self.folder}/{name}", "-subj", subject,
                      *(["-addext", f"subjectAltName={names}"] if names else []))
        spec = {"request": base64.b64encode(pem).decode(), "signerName": signer, "usages": usages} | spec
        self.undo.callback(self.delete, self.k.ns + name)
        return (client or self.k).request("POST", self.path, self.body(self.k.ns + name, spec=spec))

    def decide(self, name, verdict="Approved", client=None):
        path = f"{self.path}/{self.k.ns}{name}"
        changed = ok(self.k.request("GET", path)) | {"status": {"conditions": [{"type": verdict, "status": "True"}]}}
        return (client or self.k).request("PUT", f"{path}/approval", changed)

    def status(self, name):
        return ok(self.get(self.k.ns + name)).get("status", {})

    def answered(self, name):
        def probe():
            status = self.status(name)
            return ("certificate" in status or any(it["type"] == "Failed" for it in status.get("conditions", []))
                    ) and status
        return self.k.until(f"an answer to {name}", probe)


@contextmanager
def requests_of(k):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as undo:
        yield Requests(k, folder, undo)


def verdicts(status):
    return [[it["type"], it.get("reason"), it.get("message")] for it in status.get("conditions", [])]


def contents(status):
    """What a certificate says, and for how many seconds."""
    def shown(*flags):
        return openssl("x509", "-noout", *flags, stdin=base64.b64decode(status["certificate"])).decode().splitlines()

    start, end = (datetime.fromisoformat(line.split("=")[1]) for line in shown("-dates", "-dateopt", "iso_8601"))
    extensions = [" ".join(map(str.strip, shown("-ext", name)))
                  for name in ("keyUsage", "extendedKeyUsage", "basicConstraints", "subjectAltName")]
    return [*shown("-subject", "-nameopt", "RFC2253"), *extensions, (end - start).total_seconds()]


def case_what_is_issued(k):
    with requests_of(k) as requests:
        for name, signer, subject, usages, more in (
            ("client", CLIENT, "/CN=carol/OU=till/O=b/O=a/C=NL/DC=example/L=Delft", ["client auth"], {}),
            ("short", CLIENT, "/CN=carol", AS_CLIENT, {"expirationSeconds": 600}),
            ("day", CLIENT, "/CN=carol", AS_CLIENT, {"expirationSeconds": 86400}),
            ("decade", CLIENT, "/CN=carol", AS_CLIENT, {"expirationSeconds": 315360000}),
            ("named", CLIENT, "/CN=carol", AS_CLIENT, {"names": "DNS:a.example,email:c@a.example,URI:spiffe://a/b"}),
            ("edwards", CLIENT, "/CN=carol", AS_CLIENT, {"key": ["ed25519"]}),
            ("serving", SERVING, NODE, [*AS_SERVER, "key encipherment"],
             {"names": "DNS:a,IP:10.0.0.1", "key": ["rsa:2048"]}),
        ):
            ok(requests.ask(name, signer, subject, usages, **more))
            ok(requests.decide(name))
            k.see(name, contents(requests.answered(name)))


def case_what_a_signer_refuses(k):
    with requests_of(k) as requests:
        for name, signer, subject, usages, names in (
            ("server", CLIENT, "/CN=carol", ["client auth", "server auth"], None),
            ("aimless", CLIENT, "/CN=carol", ["digital signature"], None),
            ("group", KUBELET, "/O=a/CN=system:node:a", AS_CLIENT, None),
            ("name", KUBELET, "/O=system:nodes/CN=a", AS_CLIENT, None),
            ("dns", KUBELET, NODE, AS_CLIENT, "DNS:a"),
            ("usages", KUBELET, NODE, ["client auth"], None),
            ("nameless", SERVING, NODE, AS_SERVER, None),
            ("mail", SERVING, NODE, AS_SERVER, "DNS:a,email:a@a.example"),
            ("side", SERVING, NODE, AS_CLIENT, "DNS:a"),
        ):
            ok(requests.ask(name, signer, subject, usages, names))
            ok(requests.decide(name))
            k.see(name, verdicts(requests.answered(name)))


def case_what_is_left_alone(k):
    with requests_of(k) as requests:
        ok(requests.ask("waiting", CLIENT, "/CN=carol", AS_CLIENT))
        ok(requests.ask("serving", SERVING, NODE, AS_SERVER, "DNS:a"))
        for name, signer, verdict in (("denied", CLIENT, "Denied"), ("foreign", "example.com/a", "Approved")):
            ok(requests.ask(name, signer, "/CN=carol", AS_CLIENT))
            ok(requests.decide(name, verdict))
        quiet()
        for name in ("waiting", "serving", "denied", "foreign"):
            k.see(name, [verdicts(requests.status(name)), "certificate" in requests.status(name)])


def case_an_issued_certificate_logs_in(k):
    with requests_of(k) as requests:
        ok(requests.ask("carol", CLIENT, "/O=shop/CN=carol", AS_CLIENT))
        ok(requests.decide("carol"))
        file = Path(requests.folder, "carol")
        file.write_bytes(file.read_bytes() + base64.b64decode(requests.answered("carol")["certificate"]))
        k.see("who", who(k.using({}, certificate=str(file))))


def case_a_kubelet_is_approved_if_it_has_the_right(k):
    with requests_of(k) as requests:
        client = robot(k)
        with granted_everywhere(k, rule("create", "certificatesigningrequests", GROUP)):
            ok(requests.ask("first", KUBELET, NODE, AS_CLIENT, client=client))
        quiet()
        k.see("without", verdicts(requests.status("first")))
        with granted_everywhere(k, rule("create", "certificatesigningrequests/nodeclient", GROUP)):
            k.see("with", verdicts(requests.answered("first")))


def case_a_kubelet_renews_its_own(k):
    node = f"system:node:{k.ns}"
    rights = [rule("create", "certificatesigningrequests certificatesigningrequests/selfnodeclient", GROUP)]
    binding = {"roleRef": {"kind": "ClusterRole", "name": k.ns}, "subjects": [{"kind": "User", "name": node}]}
    with (requests_of(k) as requests, temporary(k, "ClusterRole", rules=rights),
          temporary(k, "ClusterRoleBinding", **binding)):
        k.until("the binding", lambda: review(
            k, node, verb="create", group=GROUP, resource="certificatesigningrequests")["allowed"])
        for name, subject in (("other", NODE), ("own", f"/O=system:nodes/CN={node}")):
            ok(requests.ask(name, KUBELET, subject, AS_CLIENT, client=impersonating(k, node)))
        k.see("own", verdicts(requests.answered("own")))
        k.see("other", verdicts(requests.status("other")))


def case_a_verdict_needs_a_right_to_the_signer(k):
    approval = rule("update", "certificatesigningrequests/approval certificatesigningrequests/status", GROUP)
    with requests_of(k) as requests:
        client = robot(k)
        ok(requests.ask("a", "example.com/a", "/CN=carol", AS_CLIENT))
        with granted_everywhere(k, approval):
            k.see("without", said(requests.decide("a", client=client)))
        with granted_everywhere(k, rule("approve", "signers", GROUP, "example.com/*"), approval):
            approved = ok(requests.decide("a", client=client))
            approved["status"]["conditions"].append({"type": "Failed", "status": "True"})
            k.see("signing", said(client.request("PUT", f"{requests.path}/{k.ns}a/status", approved)))
        k.see("asker", ok(requests.get(f"{k.ns}a"))["spec"]["username"] == account_name(k))


def case_what_cannot_be_asked(k):
    with requests_of(k) as requests:
        k.see("masters", said(requests.ask("a", CLIENT, "/O=system:masters/CN=carol", AS_CLIENT)))
        good = ok(requests.ask("b", "example.com/a", "/O=system:masters/CN=carol", AS_CLIENT))["spec"]
        head, *lines, tail = base64.b64decode(good["request"]).splitlines()
        signed = bytearray(base64.b64decode(b"".join(lines)))
        signed[-1] ^= 1
        for name, pem in (("text", b"hello"), ("forged", b"\n".join([head, base64.b64encode(signed), tail, b""]))):
            reply = requests.dry_create(k.ns, spec=good | {"request": base64.b64encode(pem).decode()})
            k.see(name, [line.split(": ")[0] for line in complaints(reply)])
