"""A small Kubernetes client on the standard library, driven by a kubeconfig."""

import copy
import http.client
import json
import ssl
import threading
import time
from collections.abc import Iterator
from typing import Any, NamedTuple, Self
from urllib.parse import urlencode, urlsplit

import yaml

JSON = "application/json"
MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"
JSON_PATCH = "application/json-patch+json"
APPLY = "application/apply-patch+yaml"

Object = dict[str, Any]


class Reply(NamedTuple):
    code: int
    body: Any
    headers: http.client.HTTPMessage


class Client:
    """Talks to the first cluster of a kubeconfig, which must be on loopback."""

    def __init__(self, kubeconfig: str) -> None:
        with open(kubeconfig, encoding="utf-8") as file:
            config = yaml.safe_load(file)
        self.kubeconfig = kubeconfig
        self._url = urlsplit(config["clusters"][0]["cluster"]["server"])
        if self._url.hostname not in ("127.0.0.1", "localhost", "::1"):
            raise SystemExit(f"{kubeconfig}: these checks only run against loopback")
        token = config["users"][0]["user"].get("token")
        self._auth = {"Authorization": f"Bearer {token}"} if token else {}
        self._certificate: str | None = None
        self._local = threading.local()

    def using(self, headers: dict[str, str], *, certificate: str | None = None, is_admin: bool = False) -> Self:
        """This client with other credentials. `certificate` is a file that has its key too."""
        other = copy.copy(self)
        other._auth = (self._auth if is_admin else {}) | headers
        other._certificate, other._local = certificate, threading.local()
        return other

    def _connect(self, timeout: float | None) -> http.client.HTTPConnection:
        if self._url.scheme == "http":
            return http.client.HTTPConnection(self._url.netloc, timeout=timeout)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        if self._certificate:
            tls.load_cert_chain(self._certificate)
        return http.client.HTTPSConnection(self._url.netloc, timeout=timeout, context=tls)

    def request(self, method: str, path: str, body: Any = None, *,
                content_type: str = JSON, accept: str = JSON, **query: Any) -> Reply:
        """One request. `body` is sent as JSON unless it is already bytes."""
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        headers = {**self._auth, "Accept": accept, "Content-Type": content_type, "User-Agent": "parity"}
        # A server may close an idle connection, so only one that was used a moment ago is kept.
        if time.monotonic() - getattr(self._local, "used", -10) > 2:
            self._local.connection = self._connect(30)
        self._local.used = time.monotonic()
        connection = self._local.connection
        try:
            connection.request(method, path + ("?" + urlencode(query) if query else ""), body, headers)
            response = connection.getresponse()
            raw = response.read()
        except (OSError, http.client.HTTPException):
            connection.close()
            raise
        is_json = "json" in response.headers.get("Content-Type", "")
        return Reply(response.status, json.loads(raw) if is_json and raw else raw.decode(errors="replace"),
                     response.headers)

    def watch(self, path: str, *, timeout: float | None = 30, **query: Any) -> Iterator[Object]:
        """Opens the watch at once and returns its events. A refusal comes as one HTTP event."""
        connection = self._connect(timeout)
        connection.request("GET", f"{path}?{urlencode({'watch': 'true', **query})}",
                           headers={**self._auth, "Accept": JSON})
        response = connection.getresponse()

        def events() -> Iterator[Object]:
            try:
                if response.status != 200:
                    yield {"type": "HTTP", "object": json.loads(response.read())}
                    return
                for line in response:
                    yield json.loads(line)
            finally:
                connection.close()

        return events()

    def websocket(self, path: str, **query: Any) -> tuple[Reply, list[tuple[int, bytes]]]:
        """Asks for an upgrade, and reads until the server closes. Each frame comes with its opcode."""
        connection = self._connect(30)
        upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Origin": "http://localhost",
                   "Sec-WebSocket-Version": "13", "Sec-WebSocket-Key": "dG93dGFuayBwYXJpdHkgMQ=="}
        connection.request("GET", f"{path}?{urlencode(query)}", headers=self._auth | upgrade)
        response = connection.getresponse()
        frames: list[tuple[int, bytes]] = []
        close = 8
        while response.status == 101 and (head := response.fp.read(2)):
            size = {126: 2, 127: 8}.get(head[1])
            frames.append((head[0] & 15, response.fp.read(int.from_bytes(response.fp.read(size)) if size else head[1])))
            if frames[-1][0] == close:
                break
        connection.close()
        return Reply(response.status, None, response.headers), frames
