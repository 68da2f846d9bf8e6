"""Starts `towtank serve` or `real-cluster`, either of which writes its kubeconfig once it is ready."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

REAL = [str(Path(__file__).resolve().with_name("real-cluster"))]
OURS = [os.environ.get("TOWTANK", "towtank"), "serve"]


@contextmanager
def running(command: list[str], kubeconfig: Path, log: IO[str] | None = None) -> Iterator[None]:
    """Without a log, only the server's errors are shown."""
    line = [*command, f"--kubeconfig={kubeconfig}"]
    with subprocess.Popen(line, stdout=log or subprocess.DEVNULL, stderr=log) as server:
        try:
            while not kubeconfig.exists():
                if server.poll() is not None:
                    raise SystemExit(f"{command[0]} has ended" + (f"; see {log.name}" if log else ""))
                time.sleep(0.05)
            yield
        finally:
            server.terminate()
