#!/usr/bin/env python3
"""Measures towtank beside a real control plane, and prints the tables of docs/performance.md.

It needs Linux, PyYAML, and etcd and Kubernetes' servers on the PATH. Each time is a median.
"""

import argparse
import base64
import json
import math
import resource
import socket
import ssl
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import yaml
from chart import time_against_size

ROOT = Path(__file__).resolve().parent.parent
PARITY = ROOT / "tests/parity"
REAL = [sys.executable, str(PARITY / "real-cluster"), "--no-kubelets"]
EXPLORED = ROOT / "scenarios/workloads/deployment-scale.yaml"
# The flags of `bench` at full size. Those in braces are scaled.
SHAPES = {
    "5,000 nodes, 150,000 pods": ("--nodes {} --deployments {}", [5000, 3000]),
    "One Deployment of 10,000 pods": ("--deployments 1 --replicas {}", [10000]),
    "A 1,000-pod StatefulSet update": ("--exercise statefulset-update --deployments 1 --replicas {}", [1000]),
    "Deleting 150,000 pods by cascade": ("--exercise cascade --nodes {} --deployments {}", [5000, 3000]),
    "1,000 Services of 5 pods": ("--exercise services --replicas 5 --deployments {}", [1000]),
    "A DaemonSet update on 1,500 nodes": ("--exercise daemonset-update --count 1 --nodes {}", [1500]),
    "1,000 CustomResourceDefinitions": ("--exercise definitions --count {}", [1000]),
    "Binding 5,000 claims": ("--exercise claims --count {}", [5000]),
    "A pod with lists of 10,000": ("--exercise lists --count 1 --length {}", [10000]),
    "One Deployment of 10,000 pods, served": ("--exercise served --count 1 --replicas {}", [10000]),
}
SHARES = [0.1, 0.3, 1.0]
MILLION = "--nodes 10000 --deployments 20000"
SLOW_READERS = 20
# A short benchmark is repeated for this many seconds. On a virtual machine the first run or two may take twice as long,
# as the host has yet to give it the memory.
REPEAT_FOR = 2
PARTS = ["against", "size", "readers", "million", "build"]


class Cost(NamedTuple):
    seconds: float
    mebibytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s, {self.mebibytes:,.0f} MiB"


def median(costs: list[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def in_turns(rounds: range, works: list[Callable[[], Cost]]) -> list[Cost]:
    """The median of each work. They take turns, so that a machine whose speed drifts slows all alike."""
    return [median(list(costs)) for costs in zip(*([work() for work in works] for _ in rounds), strict=True)]


def output(*command: object) -> Any:
    return json.loads(subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True).stdout)


def peak(pid: int) -> float:
    """Of a process's children if it has any, as the real cluster's launcher is no part of it."""
    pids = Path(f"/proc/{pid}/task/{pid}/children").read_text().split() or [str(pid)]
    return sum(int(Path(f"/proc/{it}/status").read_text().split("VmHWM:")[1].split()[0]) for it in pids) / 1024


@contextmanager
def running(command: list[str]) -> Iterator[tuple[Path, int]]:
    with tempfile.TemporaryDirectory() as folder:
        kubeconfig = Path(folder) / "kubeconfig"
        with subprocess.Popen([*command, "--kubeconfig", str(kubeconfig)], stdout=subprocess.DEVNULL) as server:
            try:
                while not kubeconfig.exists():
                    if server.poll() is not None:
                        sys.exit(f"{' '.join(command)} ended before it was ready")
                    time.sleep(0.001)
                yield kubeconfig, server.pid
            finally:
                server.terminate()


def start(command: list[str]) -> Cost:
    began = time.monotonic()
    with running(command) as (_, pid):
        return Cost(time.monotonic() - began, peak(pid))


def rollout(command: list[str]) -> Cost:
    with running([*command, "--nodes", "100"]) as (kubeconfig, pid):
        return Cost(output(sys.executable, PARITY / "rollout-bench", "--kubeconfig", kubeconfig)["seconds"], peak(pid))


def bench(binary: str, flags: str = "") -> Cost:
    end = time.monotonic() + REPEAT_FOR
    costs: list[Cost] = []
    while not costs or time.monotonic() < end:
        report = output(binary, "bench", "--format", "json", *flags.split())
        costs.append(Cost(report["seconds"], report["peakBytes"] / 2**20))
    return median(costs)


def explore(binary: str, jobs: int) -> Cost:
    began = time.monotonic()
    output(binary, "explore", EXPLORED, "--runs", 5000, "--jobs", jobs, "--format", "json")
    return Cost(time.monotonic() - began, mebibytes=math.nan)


def compare(binary: str, rounds: range) -> None:
    serve = [binary, "serve"]
    bare, whole, served = in_turns(rounds, [partial(start, it) for it in ([*REAL, "--controllers=none"], REAL, serve)])
    real, direct, remote = in_turns(rounds, [partial(rollout, REAL), partial(bench, binary), partial(rollout, serve)])
    rows = [
        ("Rollout of 5,000 pods, by `bench`", real, direct),
        ("The same through `serve`", real, remote),
        ("Start, against the API server and etcd", bare, served),
        ("Start, against the whole control plane", whole, served),
    ]
    print("| Work | Kubernetes 1.34.3 | towtank | Times faster |\n|---|---|---|---|")
    for work, theirs, ours in rows:
        print(f"| {work} | {theirs} | {ours} | {theirs.seconds / ours.seconds:.0f} |")
    one, two = (cost.seconds for cost in in_turns(rounds, [partial(explore, binary, jobs) for jobs in (1, 2)]))
    print(f"\n5,000 exploring runs take {two:.2f} s on two threads, which is {one / two:.2f} times as fast as on one.")
    print(f"That is {5000 * whole.seconds / two:,.0f} runs while the real control plane starts.\n", flush=True)


def scale(binary: str, rounds: range, chart: Path | None) -> None:
    print("| Work | A tenth of it | All of it | Ratio of times |\n|---|---|---|---|")
    lines = {}
    for work, (flags, sizes) in SHAPES.items():
        sized = [flags.format(*(round(size * share) for size in sizes)) for share in SHARES]
        costs = in_turns(rounds, [partial(bench, binary, it) for it in sized])
        print(f"| {work} | {costs[0]} | {costs[-1]} | {costs[-1].seconds / costs[0].seconds:.1f} |", flush=True)
        lines[work] = [(share, cost.seconds) for share, cost in zip(SHARES, costs, strict=True)]
    print("\n| Hours of churn | Takes |\n|---|---|")
    for hours in (0.5, 1, 2, 8):
        print(
            f"| {hours} | {bench(binary, f'--exercise churn --deployments 10 --replicas 10 --minutes {hours * 60:.0f}')} |"
        )
    if chart:
        chart.write_text(time_against_size(lines))


def stall_reader(kubeconfig: Path) -> ssl.SSLSocket:
    """Asks for all pods, and reads one byte."""
    config = yaml.safe_load(kubeconfig.read_text())
    server = urlsplit(config["clusters"][0]["cluster"]["server"])
    authority = base64.b64decode(config["clusters"][0]["cluster"]["certificate-authority-data"]).decode()
    connection = socket.create_connection((server.hostname, server.port or 443))
    reader = ssl.create_default_context(cadata=authority).wrap_socket(connection, server_hostname=server.hostname)
    token = config["users"][0]["user"]["token"]
    reader.sendall(f"GET /api/v1/pods HTTP/1.1\r\nHost: towtank\r\nAuthorization: Bearer {token}\r\n\r\n".encode())
    reader.recv(1)
    return reader


def slow_readers(binary: str) -> None:
    print(f"\n| Pods | Before | With {SLOW_READERS} clients that have stopped reading them |\n|---|---|---|")
    for nodes in (100, 1000):
        with running([binary, "serve", "--nodes", str(nodes)]) as (kubeconfig, pid), ExitStack() as readers:
            rollout = output(
                sys.executable, PARITY / "rollout-bench", "--kubeconfig", kubeconfig, "--deployments", nodes
            )
            # The pods are bound by now, and take a moment more to start.
            time.sleep(nodes / 200)
            before = peak(pid)
            for _ in range(SLOW_READERS):
                readers.enter_context(stall_reader(kubeconfig))
            time.sleep(1)
            print(f"| {rollout['pods']:,} | {before:,.0f} MiB | {peak(pid):,.0f} MiB |", flush=True)


def build() -> None:
    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    with tempfile.TemporaryDirectory() as folder:
        before = spent()
        subprocess.run(["cargo", "build", "--quiet", "--release", "--target-dir", folder], cwd=ROOT, check=True)
        print(f"\nA clean release build takes {(spent() - before) / 60:.1f} minutes of CPU.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default=str(ROOT / "target/tuned/towtank"))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--chart", type=Path, help="write an SVG of time against size")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, metavar="PART", help=", ".join(PARTS))
    options = parser.parse_args()
    binary, rounds = options.binary, range(options.rounds)
    parts: dict[str, Callable[[], None]] = {
        "against": lambda: compare(binary, rounds),
        "size": lambda: scale(binary, rounds, options.chart),
        "readers": lambda: slow_readers(binary),
        "million": lambda: print(f"\nA million pods on 10,000 nodes take {bench(binary, MILLION)}.", flush=True),
        "build": build,
    }
    for part in options.only:
        parts[part]()


main()
