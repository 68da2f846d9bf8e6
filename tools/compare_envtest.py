#!/usr/bin/env python3
"""Runs Go suites that use envtest, unchanged, on the real binaries and on towtank, for docs/envtest.md.

It needs Go and Linux. It fails unless 98% of the specs that pass on the real binaries pass on towtank.
"""

import argparse
import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CONTROLLER_RUNTIME = "sigs.k8s.io/controller-runtime@v0.22.4"
NEEDED_SHARE = 0.98
SAMPLE_SECONDS = 0.1


@dataclass
class Outcome:
    passed: dict[str, bool]
    seconds: float
    # The most that the servers held together.
    mebibytes: float


def output_of(*command: object, cwd: Path | None = None) -> str:
    return subprocess.run(list(map(str, command)), cwd=cwd, stdout=subprocess.PIPE, text=True, check=True).stdout


def module_at(source: str, work: Path) -> Path:
    """A folder as it is, or else a copy of a module, as its tests may write beside themselves."""
    if Path(source).is_dir():
        return Path(source).resolve()
    copy = work / "module"
    if not copy.exists():
        shutil.copytree(json.loads(output_of("go", "mod", "download", "-json", source, cwd=work))["Dir"], copy)
        output_of("chmod", "-R", "u+w", copy)
    return copy


def packages_with_envtest(module: Path) -> list[str]:
    starts = re.compile(r"envtest\.Environment\b|^package envtest$", re.MULTILINE)
    tests = (path for path in module.rglob("*_test.go") if starts.search(path.read_text(encoding="utf-8")))
    return sorted({str(path.parent.relative_to(module)) for path in tests})


@contextlib.contextmanager
def sealed_environment(assets: Path) -> Iterator[dict[str, str]]:
    """One in which a suite finds no other cluster, and its calls beyond loopback go to a port that refuses them."""
    with socket.socket() as closed, tempfile.NamedTemporaryFile() as kubeconfig:
        closed.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
        kept = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        own = {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "NO_PROXY": "::,0.0.0.0", "KUBECONFIG": kubeconfig.name}
        yield {**kept, **own, "KUBEBUILDER_ASSETS": str(assets), "USE_EXISTING_CLUSTER": "false"}


def mebibytes_of_servers(suite: int) -> float:
    kibibytes = 0
    with contextlib.suppress(OSError):
        for children in Path(f"/proc/{suite}/task").glob("*/children"):
            for child in children.read_text().split():
                status = Path(f"/proc/{child}/status").read_text()
                if re.match(r"Name:\s+(etcd|kube-apiserver)\n", status):
                    kibibytes += sum(map(int, re.findall(r"VmHWM:\s+(\d+)", status)))
    return kibibytes / 1024


def specs_in(report: Path, log: Path) -> dict[str, bool]:
    suites = json.loads(report.read_text()) if report.exists() else []
    specs = [spec for suite in suites for spec in suite["SpecReports"] or []]
    if not specs:
        tests = re.findall(r"^\s*--- (PASS|FAIL): (\S+)", log.read_text(errors="replace"), re.MULTILINE)
        return {name: verdict == "PASS" for verdict, name in tests}
    passed: dict[str, bool] = {}
    for spec in specs:
        if spec["LeafNodeType"] == "It" and spec["State"] != "pending":
            name = " ".join([*(spec["ContainerHierarchyTexts"] or []), spec["LeafNodeText"]])
            while name in passed:
                name += " (again)"
            passed[name] = spec["State"] == "passed"
    return passed


def run(suite: Path, folder: Path, assets: Path, stem: Path) -> Outcome:
    report, log = Path(f"{stem}.ginkgo"), Path(f"{stem}.log")
    report.unlink(missing_ok=True)
    command = [str(suite), "-test.v", "-test.timeout=30m"]
    if b"ginkgo.json-report" in subprocess.run([suite, "-h"], capture_output=True, check=False).stderr:
        command += [f"-ginkgo.json-report={report}", "-ginkgo.seed=1"]
    began, most = time.monotonic(), 0.0
    with sealed_environment(assets) as environment, log.open("w") as output:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
        while process.returncode is None:
            most = max(most, mebibytes_of_servers(process.pid))
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(SAMPLE_SECONDS)
    return Outcome(specs_in(report, log), time.monotonic() - began, most)


def compare(module: Path, package: str, real: Path, own: Path, work: Path) -> tuple[Outcome, Outcome]:
    stem = work / package.replace("/", "-")
    suite, kept = Path(f"{stem}.test"), Path(f"{stem}.real.json")
    output_of("go", "test", "-c", "-o", suite, f"./{package}", cwd=module)
    if not kept.exists():
        kept.write_text(json.dumps(asdict(run(suite, module / package, real, Path(f"{stem}.real")))))
    return Outcome(**json.loads(kept.read_text())), run(suite, module / package, own, Path(f"{stem}.towtank"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", default=CONTROLLER_RUNTIME, help="MODULE@VERSION, or a module's folder")
    parser.add_argument("packages", nargs="*", help="by default, each that uses envtest")
    parser.add_argument("--real", type=Path, required=True, help="the folder with kube-apiserver, etcd and kubectl")
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/towtank")
    parser.add_argument(
        "--keep", type=Path, help="a folder for the logs, whose results of the real binaries are reused"
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = (args.keep or Path(scratch)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        own = Path(output_of(args.binary, "envtest", work / "assets").strip())
        module = module_at(args.source, work)
        print("| Package | Pass on the real binaries | Of those, on towtank | Seconds | Servers' MiB |")
        print("|---|---|---|---|---|")
        total, missed = 0, []
        for package in args.packages or packages_with_envtest(module):
            real, ours = compare(module, package, args.real.resolve(), own, work)
            wanted = [name for name, passed in real.passed.items() if passed]
            failed = [f"{package}: {name}" for name in wanted if not ours.passed.get(name)]
            total += len(wanted)
            missed += failed
            figures = f"{real.seconds:.1f} → {ours.seconds:.1f} | {real.mebibytes:.0f} → {ours.mebibytes:.0f}"
            counts = f"{len(wanted)} of {len(real.passed)} | {len(wanted) - len(failed)}"
            print(f"| `{package}` | {counts} | {figures} |", flush=True)
    print(f"\n{total - len(missed)} of {total} pass on towtank too.", *missed, sep="\n")
    sys.exit(total == 0 or total - len(missed) < NEEDED_SHARE * total)


main()
