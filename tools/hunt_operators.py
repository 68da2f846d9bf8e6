#!/usr/bin/env python3
"""Measures the search on the operators in examples/go and examples/kopf, and fails where it does worse than it should."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from reports import report_of

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
MISTAKES = ["--mark-first", "--trust-cache", "--no-finalizer"]
MOST_FAULTS = 3


class Search(NamedTuple):
    report: Any
    seconds: float

    @property
    def found(self) -> Any:
        return self.report["counterexample"]


class Towtank(NamedTuple):
    binary: Path
    folder: Path

    def __call__(self, *arguments: object) -> Any:
        return report_of(self.binary, *arguments, "--enable-exec")

    def explore(self, *arguments: object) -> Search:
        start = time.monotonic()
        report = self("explore", *arguments, "--out", self.folder / "found.yaml")
        return Search(report, time.monotonic() - start)

    def replay(self) -> Any:
        return self("run", self.folder / "found.yaml")["scenarios"][0]


def demand(holds: object, otherwise: str) -> None:
    if not holds:
        sys.exit(otherwise)


def find(towtank: Towtank, name: str, seeds: int, *arguments: object) -> None:
    """Prints the worst of some searches."""
    searches = []
    for seed in range(seeds):
        search = towtank.explore(*arguments, "--seed", seed)
        demand(search.found, f"{name} is not found from seed {seed}")
        demand(search.found["faults"] <= MOST_FAULTS, f"{name} takes {search.found['faults']} faults")
        replayed = [violation["invariant"] for violation in towtank.replay()["violations"]]
        demand(replayed == [search.found["invariant"]], f"the counterexample of {name} violates {replayed}")
        searches.append(search)
    cells = [
        ", ".join(sorted({f"`{it.found['invariant']}`" for it in searches})),
        max(it.report["runs"] for it in searches),
        max(it.found["faults"] for it in searches),
        f"{max(it.seconds for it in searches):.1f}",
    ]
    print(f"| {name} |", " | ".join(map(str, cells)), "|", flush=True)


def survive(towtank: Towtank, name: str, *arguments: object) -> str:
    search = towtank.explore(*arguments)
    demand(search.report["passed"], f"the correct {name} fails: {search.report}")
    runs, inconclusive = search.report["runs"], search.report["inconclusive"]
    return (
        f"The correct {name} passes {runs} runs, {inconclusive} inconclusive, at {runs / search.seconds:.1f} a second."
    )


def repeat(towtank: Towtank, times: int) -> str:
    """More at once than there are cores, so that each is held up at other points."""
    with ThreadPoolExecutor(2 * (os.cpu_count() or 1)) as pool:
        digests = set(pool.map(lambda _: towtank.replay()["digest"], range(times)))
    demand(len(digests) == 1, f"one seed has given {len(digests)} digests")
    return f"A counterexample has one digest in {times} of {times} runs."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default="target/release/towtank")
    parser.add_argument("--seeds", type=int, default=3, help="how many searches for each mistake in Go")
    parser.add_argument("--runs", type=int, default=2000, help="for the correct operator in Go")
    parser.add_argument("--repeats", type=int, default=200, help="of one run, under load")
    parser.add_argument("--no-kopf", action="store_true", help="leave out the operator on the wall clock")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        towtank, program = Towtank(options.binary.resolve(), Path(folder)), Path(folder) / "stores"
        subprocess.run([towtank.binary, "go", "build", "-o", program], cwd=EXAMPLES / "go", check=True)
        stores = [EXAMPLES / "go/config", "--operator"]
        print("| Mistake | Violates | Runs | Faults | Seconds |\n" + "|---" * 5 + "|")
        for flag in MISTAKES:
            command = f"stores='{program}' {flag}"
            find(towtank, f"`{flag}`", options.seeds, *stores, command, "--time", "60s")
        facts = [repeat(towtank, options.repeats)]
        facts += [survive(towtank, "Go operator", *stores, f"stores='{program}'", "--runs", options.runs)]
        if not options.no_kopf:
            copier = [EXAMPLES / "kopf/scenario.yaml", "--jobs", 3]
            find(towtank, "Kopf's, on the wall clock", 1, *copier)
            os.environ["COPIER_WAITS"] = "1"
            facts += [survive(towtank, "Kopf operator", *copier)]
        print("", *facts, sep="\n")


main()
