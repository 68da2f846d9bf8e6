"""Runs scenarios on Kubernetes' own controllers and on the built-in ones, and shows where the two disagree.

TOWTANK names the binary, by default the one on PATH.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import yaml

sys.dont_write_bytecode = True
from known import rule_for
from outcome import Object, Outcome, differences

TOWTANK = os.environ.get("TOWTANK", "towtank")
# So many runs of the built-in controllers show what is up to chance.
SEEDS = 12


class Refused(Exception):
    """towtank cannot make the run."""


class Loader(yaml.SafeLoader):
    """Leaves times as the text that they are to Kubernetes."""


Loader.add_constructor("tag:yaml.org,2002:timestamp", Loader.construct_yaml_str)


def read(file: Path) -> Object | None:
    """A scenario with its guards on, in a form that can stand in any folder."""

    def placed(item: Any) -> Any:
        return (
            str(file.parent.resolve() / item)
            if isinstance(item, str)
            else list(map(placed, item))
            if isinstance(item, list)
            else item
        )

    scenario = next(yaml.load_all(file.read_text(), Loader))
    if "steps" not in scenario:
        return None
    steps = [
        step | {"apply": placed(step["apply"])} if isinstance(step, dict) and "apply" in step else step
        for step in scenario["steps"]
    ]
    # The real controllers are at work before the first step, so ours get the time to start too.
    steps.insert(0, {"advance": "100ms"})
    scenario["cluster"] = {"streamingLists": False} | scenario.get("cluster", {})
    # The real controller manager has no other lock.
    if "leaderElection" in scenario["cluster"]:
        scenario["cluster"]["leaderElection"] = "Lease"
    return {key: value for key, value in scenario.items() if key not in ("bugs", "reproduces")} | {"steps": steps}


def brought_to_rest(scenario: Object) -> Object:
    """A CronJob never rests, so two runs would end at different points of its round. And the real controllers look
    for the pods of a deleted node only now and then."""
    ours = run(scenario)
    suspend = {"patch": {"kind": "CronJob", "selector": "!none", "merge": {"spec": {"suspend": True}}}}
    has_cron_jobs = any(name.startswith("CronJob ") for name in ours.objects)
    waits = has_cron_jobs or "pod-garbage-collector deletes a Pod" in ours.writes
    return scenario | {"steps": scenario["steps"] + [suspend] * has_cron_jobs + [{"advance": "100s"}] * waits}


def run(scenario: Object, *flags: str) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        file, trace, dump = (Path(folder, name) for name in ("scenario.json", "trace", "dump"))
        file.write_text(json.dumps(scenario))
        line = [TOWTANK, "run", str(file), "--format=json", f"--trace={trace}", f"--dump={dump}", *flags]
        done = subprocess.run(line, capture_output=True, text=True, check=False)
        if done.returncode not in (0, 1):
            raise Refused(done.stderr.splitlines()[0].removeprefix("error: "))
        entries = [json.loads(it) for it in trace.read_text().splitlines()]
        return Outcome.of(
            json.loads(done.stdout)["scenarios"][0],
            [it for it in entries if "type" in it],
            json.loads(dump.read_text())["items"],
        )


def timed_like(real: Outcome, scenario: Object) -> Object:
    """The scenario with each `settle` as long as it was in the real run."""
    lengths = [f"{end - start}us" for start, end in zip(real.steps, real.steps[1:], strict=False)]
    steps = [
        {"advance": length} if step == "settle" else step
        for step, length in zip(scenario["steps"], lengths, strict=False)
    ]
    return scenario | {"steps": steps + scenario["steps"][len(steps) :]}


def judge(file: Path, plane: str, seed: int, repeats: bool) -> list[str] | str | None:
    """The differences, or why there was no run."""
    scenario = read(file)
    if scenario is None:
        return None
    if {"cloud", "openshift"} & set(scenario.get("cluster", {}).get("controllers", [])):
        return "Kubernetes' programs lack its add-on, so towtank would be compared with itself"
    flags = [f"--control-plane={plane}", f"--seed={seed}"]
    try:
        scenario = brought_to_rest(scenario)
        real = run(scenario, *flags)
    except Refused as why:
        return str(why)
    found = ["the seed does not repeat"] if repeats and run(scenario, *flags).digest != real.digest else []
    while True:
        ours = [run(timed_like(real, scenario), f"--seed={number}") for number in range(SEEDS)]
        if all(it.verdict != real.verdict for it in ours):
            found.append(f"verdict: real {real.verdict or 'passes'}, ours {ours[0].verdict or 'passes'}")
        failed = real.verdict or (None if any(not it.verdict for it in ours) else ours[0].verdict)
        if not failed:
            return found + differences(real, [it for it in ours if not it.verdict])
        if failed in scenario.get("ignore", []):
            return [*found, f"verdict: {failed} cannot be set aside"]
        # A run that fails ends in the middle of things. The rest is still to be compared.
        scenario["ignore"] = [*scenario.get("ignore", []), failed]
        real = run(scenario, *flags)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 tests/fidelity/controllers", description=__doc__)
    parser.add_argument(
        "plane", metavar="DIR", help="with a kube-controller-manager and a kube-scheduler from `towtank go build`"
    )
    parser.add_argument("paths", nargs="*", type=Path, default=[Path(__file__).resolve().parents[3] / "scenarios"])
    parser.add_argument("--seed", type=int, default=0, help="of the real runs")
    parser.add_argument("--repeat", action="store_true", help="make each real run twice, and compare the digests")
    args = parser.parse_args()

    files = [file for path in args.paths for file in (sorted(path.rglob("*.yaml")) if path.is_dir() else [path])]
    totals: Counter[str] = Counter()
    rules: Counter[str] = Counter()
    with ProcessPoolExecutor() as pool:
        for file, found in zip(
            files, pool.map(partial(judge, plane=args.plane, seed=args.seed, repeats=args.repeat), files), strict=True
        ):
            if isinstance(found, str):
                totals["not run"] += 1
                print(f"NOT RUN {file.stem}: {found}", flush=True)
            elif found is not None:
                rules.update({rule for it in found if (rule := rule_for(file.stem, it))})
                unknown = [it for it in found if not rule_for(file.stem, it)]
                totals["differ" if unknown else "agree"] += 1
                print("".join(f"DIFFERS {file.stem}: {it[:400]}\n" for it in unknown), end="", flush=True)
    print(", ".join(f"{totals[what]} {what}" for what in ("agree", "differ", "not run")))
    print("".join(f"  {times} with the known difference {rule}\n" for rule, times in rules.most_common()), end="")
    return 1 if totals["differ"] or not totals["agree"] else 0


if __name__ == "__main__":
    sys.exit(main())
