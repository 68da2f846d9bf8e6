#!/usr/bin/env python3
"""Counts the instructions of each exercise of `bench`, and of an exploring run. It needs Valgrind.

Counts do not drift as times do, so with --check they show a regression without a timed test.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
RECORDED = Path(__file__).with_suffix(".json")
EXPLORE = "explore scenarios/workloads/deployment-scale.yaml --jobs 1"
TOLERANCE = 0.1


class Work(NamedTuple):
    command: str
    # The same with next to nothing to do. It is subtracted, which leaves out the start of the process.
    idle: str
    units: int


def exercise(name: str, count: int, flags: str = "", each: int = 1) -> Work:
    command = f"bench --exercise {name} {flags} --count"
    return Work(f"{command} {count}", f"{command} 0", count * each)


WORKS = {
    "a pod of the rollout": exercise("rollout", 100, each=50),
    "an exploring run": Work(f"{EXPLORE} --runs 220", f"{EXPLORE} --runs 20", 200),
    "a pod of a Service": exercise("services", 60, "--replicas 5", each=5),
    "a pod of a StatefulSet's update": exercise("statefulset-update", 1, "--replicas 200", each=200),
    "a pod of a DaemonSet's update": exercise("daemonset-update", 1, "--nodes 400", each=400),
    "a pod of a cascade": exercise("cascade", 10, each=50),
    "a definition": exercise("definitions", 500),
    "a claim": exercise("claims", 500),
    "an item of the long lists": exercise("lists", 1, "--length 3000", each=3000),
}


def instructions(binary: str, command: str) -> int:
    with tempfile.NamedTemporaryFile("r") as profile:
        valgrind = ["valgrind", "--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={profile.name}"]
        line = [*valgrind, str(Path(binary).resolve()), *command.split()]
        done = subprocess.run(line, cwd=ROOT, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(done.stdout + done.stderr)
        return int(re.findall(r"^summary: (\d+)", profile.read(), re.MULTILINE)[0])


def compiler() -> str:
    """All that the counts of one program depend on: the release of Rust, and the processor that it is built for."""
    facts = subprocess.run(["rustc", "-vV"], capture_output=True, text=True, check=True).stdout
    return " for ".join(re.findall(rf"^{fact}: (.*)", facts, re.MULTILINE)[0] for fact in ("release", "host"))


def check(counts: dict[str, int]) -> None:
    """A count that has fallen must be recorded too, or it could rise again unseen."""
    recorded = json.loads(RECORDED.read_text())
    if recorded["compiler"] != compiler():
        print(f"not checked: the counts are recorded with Rust {recorded['compiler']}, and this is {compiler()}")
        return
    changes = {work: count / recorded["counts"][work] - 1 for work, count in counts.items()}
    moved = [f"{work}: {change:+.0%}" for work, change in changes.items() if abs(change) >= TOLERANCE]
    if moved:
        sys.exit("\n".join([*moved, "If that is as it should be, run this again with --record in place of --check."]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default=str(ROOT / "target/release/towtank"))
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--check", action="store_true", help=f"compare a debug build with {RECORDED.name}")
    mode.add_argument("--record", action="store_true", help="write the counts of a debug build there")
    options = parser.parse_args()
    counts = {}
    for name, (command, idle, units) in WORKS.items():
        counts[name] = (instructions(options.binary, command) - instructions(options.binary, idle)) // units
        print(f"{counts[name]:>12,} for {name}", flush=True)
    if options.record:
        RECORDED.write_text(json.dumps({"compiler": compiler(), "counts": counts}, indent=2) + "\n")
    elif options.check:
        check(counts)


main()
