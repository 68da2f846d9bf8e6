"""Credentials that end: bootstrap tokens, the controllers that look after them, and clients that get new ones."""

import json
import subprocess
import tempfile
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import yaml
from _access import bearer, who
from _api import ok
from _workloads import quiet

SECRETS = "/api/v1/namespaces/kube-system/secrets"
PUBLIC = "/api/v1/namespaces/kube-public/configmaps"
LOGS_IN, SIGNS = ({f"usage-bootstrap-{usage}": "true"} for usage in ("authentication", "signing"))


def soon(seconds, form="%Y-%m-%dT%H:%M:%SZ"):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).strftime(form)


@contextmanager
def bootstrap_token(k, identifier, data, finalizers=(), name=None):
    name = f"bootstrap-token-{name or identifier}"
    data = {"token-id": identifier, "token-secret": "0123456789abcdef"} | data
    ok(k.request("POST", SECRETS, {"metadata": {"name": name, "finalizers": finalizers}, "stringData": data,
                                   "type": "bootstrap.kubernetes.io/token"}))
    try:
        yield f"{identifier}.0123456789abcdef"
    finally:
        k.request("PATCH", f"{SECRETS}/{name}", {"metadata": {"finalizers": None}},
                  content_type="application/merge-patch+json")
        k.request("DELETE", f"{SECRETS}/{name}")


def logged_in(k, token):
    """Kubernetes reads the Secrets from a cache."""
    return k.until("the token to act", lambda: isinstance(user := who(bearer(k, token)), dict) and user)


def case_a_bootstrap_token_logs_in(k):
    groups = {"auth-extra-groups": "system:bootstrappers:b,system:bootstrappers:a"}
    with bootstrap_token(k, "login1", LOGS_IN | groups) as token:
        k.see("who", logged_in(k, token))
        k.see("another secret", who(bearer(k, "login1.fedcba9876543210")))
    for label, identifier, data, more in (
        ("only for signing", "login2", SIGNS, {}),
        ("a foreign group", "login3", LOGS_IN | {"auth-extra-groups": "system:masters"}, {}),
        ("expired", "login4", LOGS_IN | {"expiration": soon(-5)}, {"finalizers": ["example.com/hold"]}),
        ("no date", "login5", LOGS_IN | {"expiration": "soon"}, {"finalizers": ["example.com/hold"]}),
        ("misnamed", "login6", LOGS_IN, {"name": "login7"}),
    ):
        with bootstrap_token(k, identifier, data, **more) as token:
            quiet()
            k.see(label, who(bearer(k, token)))


def case_an_expired_token_is_deleted(k):
    def exists(identifier):
        return k.request("GET", f"{SECRETS}/bootstrap-token-{identifier}").code == 200

    with (bootstrap_token(k, "clean1", {"expiration": soon(3)}), bootstrap_token(k, "clean2", {}),
          bootstrap_token(k, "clean3", {"expiration": "soon"}),
          bootstrap_token(k, "clean4", {"expiration": soon(3600)})):
        quiet()
        k.see("at first", [exists(f"clean{number}") for number in (1, 2, 3, 4)])
        k.until("the token to go", lambda: not exists("clean1"))
        k.see("later", [exists(f"clean{number}") for number in (1, 2, 3, 4)])


def case_cluster_info_is_signed_alone(k):
    def data_once(what, test):
        return k.until(what, lambda: test(data := ok(k.request("GET", f"{PUBLIC}/cluster-info"))["data"]) and data)

    first = {"kubeconfig": "first", "jws-kubeconfig-stale1": "stale", "other": "kept"}
    ok(k.request("POST", PUBLIC, {"metadata": {"name": "cluster-info"}, "data": first}))
    try:
        with bootstrap_token(k, "sign02", LOGS_IN), bootstrap_token(k, "sign01", SIGNS):
            signed = data_once("a signature", lambda data: "jws-kubeconfig-sign01" in data)
            k.see("signed", signed)
            ok(k.request("PATCH", f"{PUBLIC}/cluster-info", {"data": {"kubeconfig": "second"}},
                         content_type="application/merge-patch+json"))
            k.see("changed", data_once("another", lambda data: not data.items() & {
                ("jws-kubeconfig-sign01", signed["jws-kubeconfig-sign01"])}))
        k.see("without tokens", data_once("no signature", lambda data: "jws-kubeconfig-sign01" not in data))
    finally:
        k.request("DELETE", f"{PUBLIC}/cluster-info")


def whoami(k, folder, user):
    """Whom kubectl logs in as with this user in its kubeconfig, or else the end of its complaint."""
    config = yaml.safe_load(Path(k.kubeconfig).read_text())
    config["users"][0]["user"] = user
    Path(folder, "kubeconfig").write_text(json.dumps(config))
    done = k.kubectl("--kubeconfig", f"{folder}/kubeconfig", "auth", "whoami", "-o",
                     "jsonpath={.status.userInfo.username}")
    return done.stdout or done.stderr.splitlines()[-1]


def plugin(file):
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "cat", "args": [str(file)],
                     "interactiveMode": "Never"}}


def write_credential(file, **status):
    file.write_text(json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
                                "status": status}))


def case_a_token_is_rotated(k):
    with (tempfile.TemporaryDirectory() as folder, bootstrap_token(k, "round2", LOGS_IN) as second,
          bootstrap_token(k, "round1", LOGS_IN | {"expiration": soon(12)}) as first):
        file, credential = Path(folder, "token"), Path(folder, "credential")
        users = {"token": {"token": first}, "tokenFile": {"tokenFile": str(file)}, "exec": plugin(credential)}

        def see(label, token):
            file.write_text(token)
            write_credential(credential, token=token)
            k.see(label, {form: whoami(k, folder, user) for form, user in users.items()})

        logged_in(k, first)
        see("before", first)
        k.until("the token to end", lambda: not isinstance(who(bearer(k, first)), dict))
        see("after", second)


def issue(k, folder, name, seconds):
    """A file with a key and its certificate. Only `openssl ca` takes an end that is less than a day off."""
    Path(folder, "index").write_text("")
    Path(folder, "config").write_text(
        f"[ca]\ndefault_ca=own\n[own]\ndatabase={folder}/index\nserial={folder}/serial\nnew_certs_dir={folder}\n"
        "policy=any\ndefault_md=sha256\nx509_extensions=leaf\n[any]\ncommonName=supplied\n"
        "[leaf]\nbasicConstraints=CA:FALSE\n")
    file, issuer = Path(folder, name), k.kubeconfig + ".client-ca"
    request = subprocess.run(["openssl", "req", "-new", "-newkey", "ed25519", "-nodes", "-keyout", file, "-subj",
                              f"/CN={name}"], check=True, capture_output=True).stdout
    line = ["openssl", "ca", "-batch", "-notext", "-rand_serial", "-config", f"{folder}/config", "-in", "/dev/stdin",
            "-cert", f"{issuer}.crt", "-keyfile", f"{issuer}.key", "-enddate", soon(seconds, "%Y%m%d%H%M%SZ")]
    key, certificate = file.read_text(), subprocess.run(line, input=request, check=True, capture_output=True).stdout
    file.write_text(key + certificate.decode())
    return file, {"clientKeyData": key, "clientCertificateData": certificate.decode()}


def case_a_certificate_is_rotated(k):
    with tempfile.TemporaryDirectory() as folder:
        credential = Path(folder, "credential")
        file, first = issue(k, folder, "first", 8)
        write_credential(credential, **first)
        k.see("before", whoami(k, folder, plugin(credential)))
        # It asks so often that it keeps its connection, which was made while the certificate was good.
        connected = k.using({}, certificate=str(file))
        k.see("a connection that outlives it",
              k.until("the certificate to end", lambda: isinstance(user := who(connected), list) and user))
        time.sleep(1)
        k.see("after", whoami(k, folder, plugin(credential)))
        write_credential(credential, **issue(k, folder, "second", 600)[1])
        k.see("with the next", whoami(k, folder, plugin(credential)))
