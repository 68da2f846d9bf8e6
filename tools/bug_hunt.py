#!/usr/bin/env python3
"""Measures how well `towtank explore` finds each bug blind, and that it raises no false alarm with every guard on."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

SCENARIOS = Path(__file__).resolve().parent.parent / "scenarios"


class Hunt(NamedTuple):
    workload: str
    faults: str = "default"


# For each bug: a scenario with no fault steps that has the objects and edits it needs, and any harsher kind of fault.
HUNTS = {
    "adopt-without-deletion-recheck": Hunt("workloads/deployment-orphan", "stale-server"),
    "cidr-no-requeue": Hunt("workloads/node-turnover"),
    "cidr-release-on-deletion-timestamp": Hunt("workloads/node-turnover"),
    "cronjob-ignore-controller-ref": Hunt("workloads/cronjob-disown"),
    "cronjob-ignore-existing-job": Hunt("workloads/cronjob-run"),
    "cronjob-random-job-names": Hunt("workloads/cronjob-forbid"),
    "daemonset-ignore-unbound-pods": Hunt("workloads/daemonset-update"),
    "deployment-no-hash-collision-count": Hunt("revisions/deployment-hash-collision"),
    "disruption-retry-stale-status": Hunt("workloads/budget-evictions"),
    "endpoints-ignore-pod-tombstone": Hunt("workloads/service-churn"),
    "endpoints-no-stale-tracker": Hunt("workloads/service-relabel"),
    "endpointslice-no-stale-check": Hunt("workloads/service-churn"),
    "gc-trust-owner-uid-across-namespaces": Hunt("workloads/cross-namespace-owner"),
    "informer-replace-ignores-queued-items": Hunt("workloads/replicaset-scale"),
    "job-ignore-controller-ref": Hunt("workloads/job-overlap"),
    "job-no-finalizer-expectations": Hunt("workloads/job-completions"),
    "job-no-tracking-finalizer": Hunt("workloads/job-cleanup"),
    "leader-election-no-renew-timeout": Hunt("workloads/replicaset-scale", "split-leader"),
    "namespace-no-deletion-delay": Hunt("workloads/namespace-late-create", "stale-server"),
    "pvc-protection-cache-only": Hunt("workloads/claim-in-use"),
    "pvc-protection-ignore-uid-change": Hunt("workloads/claim-in-use"),
    "reflector-relist-at-any-version": Hunt("workloads/replicaset-scale", "stale-server"),
    "replicaset-keep-expectations-on-recreate": Hunt("workloads/replicaset-recreate"),
    "replicaset-match-owner-by-name": Hunt("workloads/replicaset-recreate"),
    "replicaset-no-expectations": Hunt("workloads/replicaset-scale"),
    "replicaset-read-expectations-after-pods": Hunt("workloads/replicaset-adopt"),
    "replicaset-skip-pod-cache-sync": Hunt("workloads/replicaset-scale"),
    "scheduler-expire-assumed-pods": Hunt("workloads/full-node", "stall"),
    "statefulset-ignore-controller-ref": Hunt("workloads/statefulset-overlap"),
    "statefulset-no-claim-for-pending-pod": Hunt("workloads/statefulset-claim"),
    "statefulset-revision-no-compare-on-exists": Hunt("workloads/statefulset-update"),
    "statefulset-skip-revision-cache-sync": Hunt("workloads/statefulset-partition"),
}


class Find(NamedTuple):
    runs: int
    faults: int
    seconds: float


def towtank(binary: str, *arguments: object) -> Any:
    done = subprocess.run(
        [binary, *map(str, arguments), "--format", "json"], capture_output=True, text=True, check=False
    )
    if done.returncode > 1:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def hunt(binary: str, bug: str, flags: list[object], out: Path) -> Find | None:
    """Counts a find only if it replays in a new process, and passes once the guard is back."""
    workload, faults = HUNTS[bug]
    start = time.monotonic()
    report = towtank(
        binary, "explore", SCENARIOS / f"{workload}.yaml", "--bug", bug, "--faults", faults, "--out", out, *flags
    )
    seconds, found = time.monotonic() - start, report["counterexample"]
    if found is None:
        return None
    replayed = towtank(binary, "run", out)["scenarios"][0]["violations"]
    if [violation["invariant"] for violation in replayed] != [found["invariant"]]:
        sys.exit(f"this counterexample does not replay:\n{out.read_text()}")
    out.write_text(out.read_text().replace(f"- {bug}\n", "\n"))
    guarded = towtank(binary, "run", out)["scenarios"][0]["violations"]
    needs_the_bug = all(violation["invariant"] != found["invariant"] for violation in guarded)
    return Find(report["runs"], found["faults"], seconds) if needs_the_bug else None


def cells(finds: list[Find | None]) -> str:
    found = [find for find in finds if find]
    if not found:
        return f"0 of {len(finds)} | | |"
    runs, faults = statistics.median_low(find.runs for find in found), max(find.faults for find in found)
    return f"{len(found)} of {len(finds)} | {runs} | {faults} | {max(find.seconds for find in found):.1f}"


def table(binary: str, bugs: list[str], seeds: int, limit: str, out: Path) -> bool:
    print("| Bug | Found | Runs | Faults | Seconds | Unaimed: found | Runs | Faults | Seconds |\n" + "|---" * 9 + "|")
    has_found_all = True
    for bug in bugs or [item["name"] for item in towtank(binary, "list", "bugs")]:
        aimed, unaimed = (
            [hunt(binary, bug, ["--seed", seed, "--time", limit, *more], out) for seed in range(seeds)]
            for more in ([], ["--unaimed"])
        )
        harsher = "" if HUNTS[bug].faults == "default" else f" (`--faults {HUNTS[bug].faults}`)"
        print(f"| `{bug}`{harsher} | {cells(aimed)} | {cells(unaimed)} |", flush=True)
        has_found_all &= all(aimed)
    return has_found_all


def calm(binary: str, runs: int, out: Path) -> bool:
    workloads = sorted(
        {hunt.workload for hunt in HUNTS.values()} | {f"workloads/{it.stem}" for it in SCENARIOS.glob("workloads/*")}
    )
    has_passed = True
    for workload in workloads:
        report = towtank(
            binary, "explore", SCENARIOS / f"{workload}.yaml", "--runs", -(-runs // len(workloads)), "--out", out
        )
        print(
            f"{workload}: {report['runs']} runs, {report['writeOrders']} write orders",
            report["upstream"] or "",
            flush=True,
        )
        if not report["passed"]:
            print(report["counterexample"]["message"], out.read_text(), sep="\n")
            has_passed = False
    return has_passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bugs", nargs="*", help="by default, all")
    parser.add_argument("--binary", default="target/release/towtank")
    parser.add_argument("--seeds", type=int, default=3, help="how many searches for each bug")
    parser.add_argument("--time", default="20s", help="the budget of each search")
    parser.add_argument("--guards-on", type=int, metavar="RUNS", help="look for false alarms instead, in so many runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "counterexample.yaml"
        if options.guards_on:
            sys.exit(not calm(options.binary, options.guards_on, out))
        sys.exit(not table(options.binary, options.bugs, options.seeds, options.time, out))


main()
