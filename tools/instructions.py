#!/usr/bin/env python3
"""Counts the instructions of a pod and of an exploring run, for docs/performance.md. It needs Valgrind."""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
EXPLORED = ROOT / "scenarios/workloads/deployment-scale.yaml"
PODS = 5000
RUNS = 500
# A search this long is subtracted, which leaves out the start of the process.
FIRST_RUNS = 20


def instructions(*command: object) -> int:
    with tempfile.NamedTemporaryFile("r") as profile:
        valgrind = ["valgrind", "--quiet", "--tool=callgrind", f"--callgrind-out-file={profile.name}"]
        subprocess.run([*valgrind, *map(str, command)], stdout=subprocess.DEVNULL, check=True)
        return int(re.findall(r"^summary: (\d+)", profile.read(), re.MULTILINE)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default=ROOT / "target/release/towtank")
    binary = parser.parse_args().binary
    rollout = instructions(binary, "bench", "--nodes", 100, "--deployments", 100, "--replicas", PODS // 100)
    print(f"{rollout // PODS:,} for each pod")
    short, long = (
        instructions(binary, "explore", EXPLORED, "--jobs", 1, "--runs", runs)
        for runs in (FIRST_RUNS, FIRST_RUNS + RUNS)
    )
    print(f"{(long - short) // RUNS:,} for each exploring run")


main()
