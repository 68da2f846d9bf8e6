#!/usr/bin/env python3
"""Measures how well `towtank explore` finds each bug blind, and that it raises no false alarm with every guard on."""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from reports import report_of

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
    "deployer-fail-before-pod-is-gone": Hunt("workloads/deploymentconfig-overtaken"),
    "deployment-no-hash-collision-count": Hunt("revisions/deployment-hash-collision"),
    "disruption-retry-stale-status": Hunt("workloads/budget-evictions"),
    "endpoints-ignore-pod-tombstone": Hunt("workloads/service-churn"),
    "endpoints-no-stale-tracker": Hunt("workloads/service-relabel"),
    "endpointslice-no-stale-check": Hunt("workloads/service-churn"),
    "gc-trust-owner-uid-across-namespaces": Hunt("workloads/cross-namespace-owner"),
    "informer-replace-ignores-queued-items": Hunt("workloads/replicaset-lose-pods"),
    "job-ignore-controller-ref": Hunt("workloads/job-overlap"),
    "job-no-finalizer-expectations": Hunt("workloads/job-completions"),
    "job-no-tracking-finalizer": Hunt("workloads/job-cleanup"),
    "leader-election-no-renew-timeout": Hunt("workloads/replicaset-scale", "split-leader"),
    "namespace-no-deletion-delay": Hunt("workloads/namespace-late-create", "stale-server"),
    "pvc-protection-cache-only": Hunt("workloads/claim-in-use"),
    "pvc-protection-ignore-uid-change": Hunt("workloads/claim-in-use"),
    "reflector-relist-at-any-version": Hunt("workloads/replicaset-scale", "stale-server"),
    "replicaset-keep-expectations-on-recreate": Hunt("workloads/replicaset-recreate"),
    "replicaset-match-owner-by-name": Hunt("workloads/replicaset-uncollected"),
    "replicaset-no-expectations": Hunt("workloads/replicaset-scale"),
    "replicaset-read-expectations-after-pods": Hunt("workloads/replicaset-adopt"),
    "replicaset-skip-pod-cache-sync": Hunt("workloads/replicaset-scale"),
    "scheduler-expire-assumed-pods": Hunt("workloads/full-node", "stall"),
    "service-lb-no-finalizer": Hunt("workloads/cloud-balancers"),
    "statefulset-ignore-controller-ref": Hunt("workloads/statefulset-overlap"),
    "statefulset-no-claim-for-pending-pod": Hunt("workloads/statefulset-claim"),
    "statefulset-revision-no-compare-on-exists": Hunt("workloads/statefulset-update"),
    "statefulset-skip-revision-cache-sync": Hunt("workloads/statefulset-partition"),
}


# A fault of each kind that has nothing to do with any workload, after the words that a story would tell it by.
UNRELATED: dict[str, Any] = {
    "the Secret events": {"hold": {"process": "controller-manager", "kind": "Secret", "for": "7s"}},
    "the ClusterRole watch": {"disconnect": {"process": "controller-manager", "kind": "ClusterRole", "for": "7s"}},
    "node-0 for 3ms": {"restart": {"process": "node-0", "for": "3ms"}},
    "clusterrole-aggregation": {"pause": {"process": "clusterrole-aggregation", "for": "7s"}},
    "LimitRange": {"partition": {"process": "controller-manager", "kind": "LimitRange", "for": "7s"}},
    "with 503": {"fail": {"verb": "create", "kind": "ServiceAccount", "code": 503}},
    "bystander": {"fail": {"verb": "patch", "kind": "Pod", "name": "bystander", "committed": True}},
    "apiserver-3": {"freeze": {"server": "apiserver-3", "for": "7s"}},
    "apiserver-2": {"route": {"process": "node-0", "to": "apiserver-2", "for": "7s"}},
}
# What those strike.
BYSTANDERS = """
- {apiVersion: v1, kind: Secret, metadata: {name: unrelated, namespace: kube-system}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: unrelated}, aggregationRule: {clusterRoleSelectors: [{matchLabels: {unrelated: "true"}}]}}
- {apiVersion: v1, kind: Pod, metadata: {name: bystander, namespace: kube-system}, spec: {nodeName: node-0, containers: [{name: main, image: idle}]}}
"""
STARTING_SEEDS = 20


class Find(NamedTuple):
    runs: int
    faults: int
    seconds: float
    # On how many of the starting seeds it fails with no other seed tried.
    steady: int


class Miss(Exception):
    """A search that has found nothing, or not what it should."""


class Towtank(NamedTuple):
    binary: str
    # Holds a copy of the scenarios, which may be changed.
    folder: Path

    def __call__(self, *arguments: object) -> Any:
        return report_of(self.binary, *arguments)

    def violation(self, scenario: Any, *flags: object) -> Any:
        path = self.folder / "changed.json"
        path.write_text(json.dumps(scenario, indent=1))
        return next(iter(self("run", path, *flags)["scenarios"][0]["violations"]), {"invariant": None})


def named_invariants() -> dict[str, str]:
    """What each bug violates, by the scenario that reproduces it with the fewest other guards off."""
    files = [yaml.safe_load(path.read_text().split("\n---")[0]) for path in sorted(SCENARIOS.glob("*/*.yaml"))]
    claims = [file["reproduces"] for file in files if isinstance(file, dict) and "bugs" in file.get("reproduces", {})]
    return {bug: it["violates"] for it in sorted(claims, key=lambda it: -len(it["bugs"])) for bug in it["bugs"]}


def with_unrelated_faults(scenario: Any) -> Any:
    own = [step for step in scenario["steps"] if step not in UNRELATED.values()]
    steps = [*UNRELATED.values(), {"apply": yaml.safe_load(BYSTANDERS)}, *own]
    return scenario | {"cluster": scenario.get("cluster", {}) | {"apiServers": 4}, "steps": steps}


def check_story(towtank: Towtank, counterexample: Any, found: Any) -> None:
    """Shrinking has dropped the unrelated faults, so they are put back."""
    violation = towtank.violation(with_unrelated_faults(counterexample))
    if violation["invariant"] != found["invariant"]:
        raise Miss(f"with the unrelated faults back, it violates {violation['invariant']}")
    faults = [line for line in violation["story"] if line.startswith("fault ")]
    if told := [line for line in faults if any(words in line for words in UNRELATED)]:
        raise Miss(f"the story tells of what is unrelated: {told[0]}")
    if found["faults"] and not any(line.startswith("fault ") for line in found["story"]):
        raise Miss("the story tells of no fault")


def hunt(towtank: Towtank, bug: str, invariant: str, flags: list[object], is_noisy: bool) -> Find:
    """A find counts only if it is of the bug's own invariant, fails from any seed, and needs the bug."""
    path, out = towtank.folder / f"{HUNTS[bug].workload}.yaml", towtank.folder / "counterexample.yaml"
    if is_noisy:
        noisy = with_unrelated_faults(yaml.safe_load(path.read_text()))
        (path := path.with_suffix(".json")).write_text(json.dumps(noisy))
    start = time.monotonic()
    report = towtank("explore", path, "--bug", bug, "--faults", HUNTS[bug].faults, "--out", out, *flags)
    seconds, found = time.monotonic() - start, report["counterexample"]
    if found is None or found["invariant"] != invariant:
        raise Miss(f"found {found['message'] if found else 'nothing'}")
    saved = yaml.safe_load(out.read_text())
    if towtank.violation(saved | {"bugs": []}, "--seed", saved["seed"])["invariant"] == invariant:
        raise Miss("it fails with the guard on too")
    if is_noisy:
        check_story(towtank, saved, found)
    # The search has tried the low seeds itself.
    seeds = range(1_000_000, 1_000_000 * (STARTING_SEEDS + 1), 1_000_000)
    # A bug may do its harm in several ways, but a step that goes astray is none of them.
    if any(towtank.violation(saved | {"seed": seed})["invariant"] in (None, "expect") for seed in seeds):
        raise Miss("from some starting seed it does not fail")
    steady = sum(towtank.violation(saved, "--seed", seed)["invariant"] == invariant for seed in seeds)
    return Find(report["runs"], found["faults"], seconds, steady)


def table(towtank: Towtank, options: argparse.Namespace) -> bool:
    print(f"| Bug | Violates | Found | Runs | Faults | Seconds | Seeds of {STARTING_SEEDS} |\n" + "|---" * 7 + "|")
    invariants = named_invariants()
    has_found_all = True
    for bug in options.bugs or [item["name"] for item in towtank("list", "bugs")]:
        finds = []
        for seed in range(options.seeds):
            flags: list[object] = ["--seed", seed, "--time", options.time, *["--unaimed"] * options.unaimed]
            try:
                finds.append(hunt(towtank, bug, invariants[bug], flags, options.unrelated))
            except Miss as miss:
                print(f"{bug}, seed {seed}: {miss}", file=sys.stderr)
                has_found_all = False
        harsher = "" if HUNTS[bug].faults == "default" else f" (`--faults {HUNTS[bug].faults}`)"
        cells: list[object] = [f"`{bug}`{harsher}", f"`{invariants[bug]}`", f"{len(finds)} of {options.seeds}"]
        if finds:
            runs, faults, seconds, steady = zip(*finds, strict=True)
            cells += [statistics.median_low(runs), max(faults), f"{max(seconds):.1f}", min(steady)]
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    return has_found_all


def check_excuses(towtank: Towtank, excused: list[Any], folder: Path) -> None:
    """Each excused run must fail by its race when it is made again, at the entries that the search has named."""
    trace = towtank.folder / "trace.jsonl"
    for run in excused:
        towtank("run", folder / f"run-{run['run']}.yaml", "--trace", trace)
        last = json.loads(trace.read_text().splitlines()[-1])
        entries = [it["entry"] for it in run["entries"]]
        if not entries or (last.get("race"), last.get("raceEntries")) != (run["race"], entries):
            sys.exit(f"this excuse does not hold: {run}, as the trace ends with {last}")


def calm(towtank: Towtank, runs: int) -> bool:
    workloads = sorted(
        {hunt.workload for hunt in HUNTS.values()} | {f"workloads/{it.stem}" for it in SCENARIOS.glob("workloads/*")}
    )
    has_passed = True
    for workload in workloads:
        out, excused = towtank.folder / "counterexample.yaml", towtank.folder / "excused"
        flags = ["--runs", -(-runs // len(workloads)), "--out", out, "--excused", excused]
        report = towtank("explore", SCENARIOS / f"{workload}.yaml", *flags)
        counts = f"{report['runs']} runs, {report['inconclusive']} inconclusive, {len(report['excused'])} excused"
        print(f"{workload}: {counts}", flush=True)
        check_excuses(towtank, report["excused"], excused)
        if report["counterexample"]:
            print(report["counterexample"]["message"], out.read_text(), sep="\n")
        has_passed &= report["passed"]
    return has_passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bugs", nargs="*", help="by default, all")
    parser.add_argument("--binary", default="target/release/towtank")
    parser.add_argument("--seeds", type=int, default=3, help="how many searches for each bug")
    parser.add_argument("--time", default="60s", help="the budget of each search")
    parser.add_argument("--unaimed", action="store_true", help="draw faults blindly")
    parser.add_argument("--unrelated", action="store_true", help="add an unrelated fault of each kind to the workload")
    parser.add_argument("--guards-on", type=int, metavar="RUNS", help="look for false alarms instead, in so many runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        towtank = Towtank(options.binary, Path(shutil.copytree(SCENARIOS, f"{folder}/scenarios")))
        sys.exit(not (calm(towtank, options.guards_on) if options.guards_on else table(towtank, options)))


main()
