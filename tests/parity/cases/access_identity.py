"""Who is asking: certificates, tokens, their reviews, and impersonation."""

import base64
import json

from _access import (
    AUTHENTICATION,
    account_name,
    authority,
    bearer,
    blurred,
    certificate,
    claims,
    granted_everywhere,
    impersonating,
    request_token,
    robot,
    rule,
    said,
    token,
    who,
)
from _api import OTHER_UID, Resource, complaints, ok, pod_spec, stable

CLIENT = "extendedKeyUsage=clientAuth"


def reviewed(k, jwt, **spec):
    status = ok(k.request("POST", f"{AUTHENTICATION}/tokenreviews", {"spec": {"token": jwt, **spec}}))["status"]
    return status | {"user": blurred(status["user"])} | ({"error": "_"} if "error" in status else {})


def case_no_credentials(k):
    for path in (
        "/version",
        "/healthz",
        "/livez",
        "/readyz",
        "/",
        "/api",
        "/apis/apps/v1",
        "/openapi/v3",
        "/nowhere",
        "/api/v1/pods",
        k.path("secrets", "a"),
        k.path("nothings"),
    ):
        k.see(path.replace(k.ns, "NS"), said(k.using({}).request("GET", path)))
    k.see("who", who(k.using({})))
    k.see("whole", k.using({}).request("GET", "/api").body)


def case_bad_tokens(k):
    for path in ("/version", "/api", k.path("pods")):
        k.see(path.replace(k.ns, "NS"), bearer(k, "nonsense").request("GET", path).body)
    k.see("another scheme", k.using({"Authorization": "Basic YTpi"}).request("GET", "/api").code)
    k.see("empty", k.using({"Authorization": "Bearer"}).request("GET", "/api").code)


def case_forged_tokens(k):
    robot(k)
    head, _, signature = token(k).split(".")

    def encoded(value):
        return base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")

    content = encoded(claims(token(k)) | {"exp": 4_000_000_000})
    k.see("changed", who(bearer(k, f"{head}.{content}.{signature}")))
    k.see("unsigned", who(bearer(k, f"{encoded({'alg': 'none'})}.{content}.")))


def case_client_certificates(k):
    issuer = k.kubeconfig + ".client-ca"
    with certificate(issuer, "/CN=jane/O=dev/O=ops", CLIENT) as file:
        k.see("who", who(k.using({}, certificate=file)))
        k.see("may not", said(k.using({}, certificate=file).request("GET", k.path("pods"))))
        k.see("it comes before a token", who(k.using({}, certificate=file, is_admin=True))["username"])
    with certificate(issuer, "/CN=root/O=system:masters", CLIENT) as file:
        k.see("a master", k.using({}, certificate=file).request("GET", k.path("pods")).code)


def case_bad_client_certificates(k):
    with authority() as stranger, certificate(stranger, "/CN=root/O=system:masters", CLIENT) as file:
        k.see("of a stranger", who(k.using({}, certificate=file)))
        k.see("with a good token", who(k.using({}, certificate=file, is_admin=True))["username"])
    with certificate(k.kubeconfig + ".client-ca", "/CN=jane", "extendedKeyUsage=serverAuth") as file:
        k.see("of a server", who(k.using({}, certificate=file)))


def case_token_request(k):
    client = robot(k)
    reply = request_token(k)
    k.see("reply", [reply.code, stable(reply.body) | {"status": sorted(reply.body["status"])}])
    content = claims(reply.body["status"]["token"])
    k.see("claims", [sorted(content), content["sub"], content["aud"], content["iss"], stable(content["kubernetes.io"])])
    k.see("lasts", content["exp"] - content["iat"])
    k.see("who", who(client))


def case_token_request_refusals(k):
    k.see("no account", said(request_token(k)))
    client = robot(k)
    k.see("short", complaints(request_token(k, expirationSeconds=599)))
    k.see("long", complaints(request_token(k, expirationSeconds=2**32 + 1)))
    k.see("get", k.request("GET", k.path("serviceaccounts", "robot/token")).code)
    k.see("by itself", said(request_token(client)))


def case_token_audiences(k):
    robot(k)
    jwt = token(k, audiences=["vault", "other"])
    k.see("at the server", who(bearer(k, jwt)))
    k.see("reviewed for the server", reviewed(k, jwt))
    k.see("reviewed for one", reviewed(k, jwt, audiences=["vault", "third"]))


def case_token_review(k):
    robot(k)
    k.see("good", reviewed(k, token(k)))
    k.see("bad", reviewed(k, "nonsense"))


def case_token_of_a_deleted_account(k):
    accounts = Resource(k, "ServiceAccount")
    accounts.create("robot")
    first, second = token(k), token(k)
    ok(accounts.delete("robot"))
    # Kubernetes remembers a success for ten seconds, so neither token is used while it is good.
    k.until("the account to be gone", lambda: request_token(k).code == 404)
    k.see("gone", who(bearer(k, first)))
    accounts.create("robot")
    k.see("a namesake", who(bearer(k, second)))


def case_token_bound_to_a_secret(k):
    robot(k)
    secrets = Resource(k, "Secret")
    secrets.create("anchor")
    bound = {"kind": "Secret", "apiVersion": "v1", "name": "anchor"}
    first, second = token(k, boundObjectRef=bound), token(k, boundObjectRef=bound)
    k.see("claims", stable(claims(first)["kubernetes.io"]))
    k.see("who", who(bearer(k, first)))
    ok(secrets.delete("anchor"))
    secrets.create("anchor")
    k.see("replaced", k.until("a refusal", lambda: bearer(k, second).request("GET", "/api").code == 401))


def case_token_bound_to_a_pod(k):
    robot(k)
    pods = Resource(k, "Pod")
    pods.create("own", spec=pod_spec(serviceAccountName="robot", nodeName="node-0"))
    pods.create("other", spec=pod_spec())
    bound = {"kind": "Pod", "apiVersion": "v1", "name": "own"}
    k.see("who", who(bearer(k, token(k, boundObjectRef=bound))))
    k.see("reply", stable(ok(request_token(k, boundObjectRef=bound))["spec"]))
    for what, change in {
        "of another": {"name": "other"},
        "missing": {"name": "no"},
        "kind": {"kind": "Service"},
    }.items():
        k.see(what, said(request_token(k, boundObjectRef=bound | change)))
    k.see("uid", request_token(k, boundObjectRef=bound | {"uid": OTHER_UID}).code)


def case_token_bound_to_a_node(k):
    robot(k)
    k.see("who", who(bearer(k, token(k, boundObjectRef={"kind": "Node", "apiVersion": "v1", "name": "node-1"}))))


def case_token_in_a_secret(k):
    robot(k)
    secrets = Resource(k, "Secret")
    secrets.create(
        "token",
        {"annotations": {"kubernetes.io/service-account.name": "robot"}},
        type="kubernetes.io/service-account-token",
    )
    jwt = base64.b64decode(k.until("a token", lambda: ok(secrets.get("token")).get("data", {}).get("token"))).decode()
    k.see("claims", sorted(claims(jwt)))
    k.until("it to be good", lambda: bearer(k, jwt).request("GET", "/api").code == 200)
    k.see("who", who(bearer(k, jwt)))


def case_impersonation(k):
    k.see("user", who(impersonating(k, "jane")))
    k.see("with more", who(impersonating(k, "jane", Group="dev", Uid="7", **{"Extra-a%2Fb": "x"})))
    k.see("account", who(impersonating(k, account_name(k, "nobody"))))
    k.see("account in a group", who(impersonating(k, account_name(k, "nobody"), Group="dev")))
    k.see("anonymous", who(impersonating(k, "system:anonymous")))
    k.see("has no rights", said(impersonating(k, "jane").request("GET", k.path("pods"))))
    k.see("a master", impersonating(k, "jane", Group="system:masters").request("GET", k.path("pods")).code)
    k.see("a group alone", k.using({"Impersonate-Group": "dev"}, is_admin=True).request("GET", "/api").code)


def case_impersonation_is_authorized(k):
    robot(k, rule("impersonate", "serviceaccounts", names="default"))

    def posing(user, **headers):
        return k.using({"Authorization": f"Bearer {token(k)}", "Impersonate-User": user} | headers)

    k.see("an account", who(posing(account_name(k, "default"))))
    k.see("another account", who(posing(account_name(k, "other"))))
    k.see("a user", who(posing("jane")))
    with granted_everywhere(k, rule("impersonate", "users", names="jane")):
        k.see("granted", who(posing("jane")))
        for header in ("Group", "Uid", "Extra-scopes"):
            k.see(header, who(posing("jane", **{f"Impersonate-{header}": "a"})))
