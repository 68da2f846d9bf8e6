"""A Kopf operator that copies each ConfigMap labelled copy=wanted to a Secret, and loses that work if it crashes.

It knows nothing of towtank. With COPIER_WAITS=1 it does the work before it says that it has.
"""

import asyncio
import base64
import json
import os
import ssl
import urllib.request
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import kopf

# Python keeps only a weak reference to a task.
pending: set[asyncio.Task[None]] = set()


def apply_secret(namespace: str, name: str, data: Mapping[str, str]) -> None:
    config = json.loads(Path(os.environ["KUBECONFIG"]).read_text())
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    request = urllib.request.Request(
        f"{cluster['server']}/api/v1/namespaces/{namespace}/secrets/{name}?fieldManager=copier",
        json.dumps({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}).encode(),
        {"Authorization": f"Bearer {user['token']}", "Content-Type": "application/apply-patch+yaml"},
        method="PATCH",
    )
    authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
    urllib.request.urlopen(request, context=ssl.create_default_context(cadata=authority)).close()


async def copy(namespace: str, name: str, data: Mapping[str, str]) -> None:
    """It tries until it succeeds. The wait stands for any slow work."""
    while True:
        await asyncio.sleep(0.5)
        try:
            return await asyncio.to_thread(apply_secret, namespace, name, data)
        except OSError as error:
            print(f"cannot copy {name} yet: {error}")


@kopf.on.create("configmaps", labels={"copy": "wanted"})
async def on_create(body: kopf.Body, **_: Any) -> None:
    """Kopf records that a handler is done as soon as it returns, and never calls it again."""
    task = asyncio.create_task(copy(body["metadata"]["namespace"], body["metadata"]["name"], dict(body["data"])))
    pending.add(task)
    task.add_done_callback(pending.discard)
    if os.environ.get("COPIER_WAITS"):
        await task
