#!/usr/bin/env python3
"""Plants random one-line mistakes in the controllers, and says which of them `towtank explore` finds.

It builds one copy of towtank that holds every mistake, each behind a switch. A mistake counts if it changes a write,
other than of an Event, in the runs of some workload.
"""

import argparse
import json
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from mistakes import SWITCH, Mistake, rewrite

ROOT = Path(__file__).resolve().parent.parent
COPY = ROOT / "target" / "planted"
BINARY = COPY / "target" / "release" / "towtank"
QUICK_BUILD = {
    "CARGO_TARGET_DIR": str(COPY / "target"),
    "CARGO_PROFILE_RELEASE_LTO": "false",
    "CARGO_PROFILE_RELEASE_CODEGEN_UNITS": "16",
    "CARGO_PROFILE_RELEASE_INCREMENTAL": "true",
    "CARGO_PROFILE_RELEASE_OPT_LEVEL": "2",
}
# Most mistakes show in the first few runs of some workload, so every workload gets these before any gets the rest.
FIRST_RUNS = 4
MOST_MEMORY = 4 << 30
MOST_SECONDS = 30
INCONCLUSIVE = "inconclusive"


class Search(NamedTuple):
    # The invariant that was violated, or in what other way it did not pass.
    failure: str | None
    digest: str | None = None
    reached: frozenset[int] = frozenset()
    seconds: float = 0


class Verdict(NamedTuple):
    name: str
    detail: str = ""


def save(path: Path, content: bytes) -> None:
    """Leaves a file alone that is right already, so that cargo does not build it again."""
    if not path.exists() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def copy_with_mistakes(impossible: set[Mistake]) -> list[Mistake]:
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    mistakes: list[Mistake] = []
    for name in sorted(subprocess.check_output(listing, cwd=ROOT, text=True).splitlines()):
        content = (ROOT / name).read_bytes()
        if name == "controllers/src/lib.rs":
            content += SWITCH.encode()
        elif name.startswith("controllers/src/") and not name.endswith(("/tests.rs", "/fake_host.rs")):
            content = rewrite(name, content, mistakes, impossible).encode()
        save(COPY / name, content)
    return mistakes


def mistake_at(file: str, offset: int) -> int:
    """The innermost one around a byte of a rewritten file."""
    around = []
    for mark in re.finditer(rb"/\*<(\d+)\*/|/\*\d+>\*/", (COPY / file).read_bytes()[:offset]):
        if mark[1]:
            around.append(int(mark[1]))
        else:
            around.pop()
    return around[-1] if around else sys.exit(f"{file} does not compile, and no mistake is to blame")


def build() -> list[Mistake]:
    """Leaves out the mistakes that the compiler catches, and remembers them for the next time."""
    memory = COPY / "impossible.json"
    impossible = {Mistake(*it) for it in json.loads(memory.read_text())} if memory.exists() else set()
    command = ["cargo", "build", "--release", "--locked", "--quiet", "--message-format=json"]
    while True:
        mistakes = copy_with_mistakes(impossible)
        done = subprocess.run(command, cwd=COPY, env=os.environ | QUICK_BUILD, capture_output=True, check=False)
        if done.returncode == 0:
            memory.write_text(json.dumps(sorted(impossible)))
            return mistakes
        messages = [json.loads(line).get("message", {}) for line in done.stdout.splitlines()]
        spans = [span for it in messages if it.get("level") == "error" for span in it["spans"] if span["is_primary"]]
        if not spans:
            sys.exit(done.stderr.decode())
        impossible |= {mistakes[mistake_at(span["file_name"], span["byte_start"])] for span in spans}


def explore(workload: Path, runs: int, planted: int | None) -> Search:
    start = time.monotonic()
    switch = {} if planted is None else {"PLANTED": str(planted)}
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--runs", str(runs), "--jobs", "1", "--digest", "--no-shrink", "--format", "json"]
        command = [str(BINARY), "explore", str(workload), "--out", f"{folder}/found.yaml", *flags]
        try:
            done = subprocess.run(command, env=switch, capture_output=True, timeout=MOST_SECONDS, check=False)
        except subprocess.TimeoutExpired:
            return Search("a hang")
    if done.returncode not in (0, 1):
        return Search("a crash")
    report = json.loads(done.stdout)
    if not report["passed"]:
        return Search(report["counterexample"]["invariant"] if report["counterexample"] else INCONCLUSIVE)
    return Search(None, report["digest"], frozenset(map(int, done.stderr.split())), time.monotonic() - start)


def baseline(workloads: list[Path], runs: int) -> dict[Path, Search]:
    """Each workload's search with nothing planted, from the quickest on."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        searches = dict(zip(workloads, pool.map(lambda it: explore(it, runs, None), workloads), strict=True))
    if failed := [f"{it.name} fails by {search.failure}" for it, search in searches.items() if search.failure]:
        sys.exit(f"with no mistake planted, {', '.join(failed)}")
    return dict(sorted(searches.items(), key=lambda it: it[1].seconds))


def judge(number: int, clean: dict[Path, Search], runs: int) -> Verdict:
    # A workload that never comes to the mistake runs as it does without it.
    workloads = [workload for workload, search in clean.items() if number in search.reached]
    changed = []
    for budget in (FIRST_RUNS, runs):
        for workload in workloads:
            search = explore(workload, budget, number)
            # Of a handful of runs, most may be inconclusive by chance.
            if search.failure and (budget == runs or search.failure != INCONCLUSIVE):
                return Verdict("found", f"{search.failure} in {workload.stem}")
            if budget == runs and search.digest != clean[workload].digest:
                changed.append(workload.stem)
    if changed:
        return Verdict("missed", f"changes {', '.join(changed[:3])}{', …' * (len(changed) > 3)}")
    return Verdict("changes no write" if workloads else "never reached")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100, help="go on until so many mistakes have counted")
    parser.add_argument("--seed", type=int, default=0, help="decides the sample")
    parser.add_argument("--runs", type=int, default=300, help="for each workload")
    parser.add_argument(
        "--only", default="", metavar="REGEX", help="draw from the mistakes whose line of output matches"
    )
    options = parser.parse_args()
    mistakes = build()
    resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
    clean = baseline(sorted((ROOT / "scenarios" / "workloads").glob("*.yaml")), options.runs)
    numbers = [number for number, mistake in enumerate(mistakes) if re.search(options.only, str(mistake))]
    random.Random(options.seed).shuffle(numbers)
    tally: Counter[str] = Counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for number, verdict in zip(numbers, pool.map(lambda it: judge(it, clean, options.runs), numbers), strict=True):
            print(verdict.name, mistakes[number], verdict.detail, sep="\t", flush=True)
            tally[verdict.name] += 1
            if tally["found"] + tally["missed"] == options.count:
                break
        pool.shutdown(cancel_futures=True)
    print(f"Of {tally.total()} drawn from {len(numbers)}:", ", ".join(f"{n} {name}" for name, n in tally.items()))


if __name__ == "__main__":
    main()
