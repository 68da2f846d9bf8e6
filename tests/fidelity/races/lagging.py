"""A control plane on loopback whose controller manager can lose its watch on one kind.

It needs etcd, kube-apiserver, kube-controller-manager, kubectl and openssl on PATH, and nothing but Python's own library.
"""

import json
import secrets
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

# What a client is told whose watch has fallen too far behind. It then lists afresh.
EXPIRED = {
    "type": "ERROR",
    "object": {"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410},
}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class Cluster(ExitStack):
    def __init__(self, controller: str) -> None:
        super().__init__()
        self.controller, self.port = controller, free_port()
        self.gap: tuple[str, threading.Event] = ("", threading.Event())

    def __enter__(self) -> Self:
        folder = self.enter_context(tempfile.TemporaryDirectory())

        def start(*line: str) -> None:
            process = subprocess.Popen(line, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            self.callback(self.enter_context(process).kill)

        etcd, port, token = f"http://127.0.0.1:{free_port()}", free_port(), secrets.token_hex(16)
        subprocess.run(
            f"openssl genrsa -out key 2048; echo {token},admin,admin >tokens", shell=True, cwd=folder, check=True
        )
        start(
            "etcd",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
        )
        start(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            "--bind-address=127.0.0.1",
            f"--secure-port={port}",
            "--cert-dir=.",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--token-auth-file=tokens",
            "--service-account-key-file=key",
            "--service-account-signing-key-file=key",
            "--service-account-issuer=https://a",
        )
        start(
            "kubectl",
            "proxy",
            f"--port={self.port}",
            "--kubeconfig=/dev/null",
            f"--server=https://127.0.0.1:{port}",
            f"--token={token}",
            "--insecure-skip-tls-verify",
        )
        self.await_answer("/api/v1/namespaces/default")
        relay = self.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), lambda *given: Relay(self, *given)))
        relay.block_on_close = False
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        self.callback(relay.shutdown)
        start(
            "kube-controller-manager",
            f"--master=http://127.0.0.1:{relay.server_port}",
            f"--controllers={self.controller}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-content-type=application/json",
        )
        time.sleep(8)
        return self

    def await_answer(self, path: str) -> None:
        for _ in range(120):
            with suppress(OSError):
                self.send("GET", path)
                return
            time.sleep(0.5)
        raise SystemExit("the API server has not started")

    def send(self, method: str, path: str, body: Any = None) -> Any:
        connection = HTTPConnection("127.0.0.1", self.port)
        sort = "application/merge-patch+json" if method == "PATCH" else "application/json"
        connection.request(method, path, body and json.dumps(body), {"Content-Type": sort})
        response = connection.getresponse()
        if response.status >= 300:
            raise OSError(f"{method} {path}: {response.read()!r}")
        return json.load(response)

    @contextmanager
    def broken(self, resource: str) -> Iterator[None]:
        """Meanwhile the controller manager's watch on this resource tells nothing. Afterwards it has expired."""
        self.gap = (resource, mended := threading.Event())
        yield
        self.gap = ("", mended)
        mended.set()


class Relay(BaseHTTPRequestHandler):
    """Passes on one request of the controller manager's."""

    def __init__(self, cluster: Cluster, *given: Any) -> None:
        self.cluster = cluster
        with suppress(OSError):
            super().__init__(*given)

    def log_message(self, *_: Any) -> None:
        pass

    def relay(self) -> None:
        connection = HTTPConnection("127.0.0.1", self.cluster.port)
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        connection.request(self.command, self.path, body, dict(self.headers) | {"Accept-Encoding": "identity"})
        response = connection.getresponse()
        self.send_response(response.status)
        self.send_header("Content-Type", response.headers["Content-Type"])
        self.end_headers()
        for line in response:
            resource, mended = self.cluster.gap
            if resource and "watch=true" in self.path and f"/{resource}?" in self.path:
                mended.wait()
                self.wfile.write(json.dumps(EXPIRED).encode())
                return
            self.wfile.write(line)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay
