"""Sends the same random requests to a real API server and to towtank's, and shrinks each difference to a parity case.

It needs etcd, kube-apiserver and openssl on PATH. TOWTANK names the binary, by default the one on PATH.
"""

import argparse
import json
import pprint
import secrets
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any

sys.dont_write_bytecode = True
PARITY = Path(__file__).resolve().parents[2] / "parity"
sys.path += [str(PARITY), str(PARITY / "cases")]

from _sequences import Player, edited
from difference import Difference
from kubeclient import MERGE, Client
from launch import OURS, REAL, running
from owners import with_plain_owners
from rules import rule_for
from sequences import Catalog, Kind, Step


class Server(Client):
    ns = ""

    def play(self, kind: Kind, steps: list[Step], namespace: str) -> list[tuple[Any, str]]:
        """The answer to each step and its message. What is not in the namespace, or holds an address, is removed again."""
        self.ns = namespace
        self.request("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
        if kind.name == "Pod":
            self.request("POST", f"/api/v1/namespaces/{namespace}/serviceaccounts", {"metadata": {"name": "default"}})
        player = Player(self)
        answers = [(player.send(step), player.message) for step in steps]
        for path in sorted(it for it in player.made if f"/namespaces/{namespace}/" not in it or kind.name == "Service"):
            self.request("DELETE", path, {"propagationPolicy": "Background"})
            if "customresourcedefinitions" not in path:
                self.request("PATCH", path, {"metadata": {"finalizers": None}}, content_type=MERGE)
        return answers


def start(stack: ExitStack) -> list[Server]:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    commands = {"real": REAL, "ours": OURS}
    for name, command in commands.items():
        stack.enter_context(running([*command, "--controllers=none", "--nodes=0"], folder / name))
    return [Server(str(folder / name)) for name in commands]


def compare(servers: list[Server], kind: Kind, steps: list[Step], known: Counter[str]) -> tuple[int, Difference | None]:
    """How many steps were compared, and the difference at the last of them unless a rule has it."""
    namespace = "p" + secrets.token_hex(5)
    real, ours = (server.play(kind, steps, namespace) for server in servers)
    for number, (step, (want, said), (got, says)) in enumerate(zip(steps, real, ours, strict=True), 1):
        if want == got:
            continue
        difference = Difference(kind.name, step, want, got, (said, says))
        if not (rule := rule_for(difference)):
            return number, difference
        known[rule] += 1
        # From here on the two may hold different objects.
        if not difference.both_refuse() and step["method"] != "GET" and "dryRun" not in step.get("query", {}):
            return number, None
    return len(steps), None


def smaller(value: Any) -> Iterator[Any]:
    """Each value that lacks one part of this."""
    parts = (
        list(value.items()) if isinstance(value, dict) else list(enumerate(value)) if isinstance(value, list) else []
    )
    yield from (edited(value, [([key], "$REMOVE")]) for key, _ in parts)
    yield from (edited(value, [([key], less)]) for key, part in parts for less in smaller(part))


def shrunk(servers: list[Server], kind: Kind, steps: list[Step], found: Difference) -> list[Step]:
    def shows(candidate: list[Step]) -> bool:
        number, other = compare(servers, kind, candidate, Counter())
        return number == len(candidate) and other is not None and signature(other) == signature(found)

    def candidates() -> Iterator[list[Step]]:
        yield from (steps[:index] + steps[index + 1 :] for index in range(len(steps) - 1))
        for index, step in enumerate(steps):
            edits = step.get("edits", [])
            fewer = [edits[:at] + edits[at + 1 :] for at in range(len(edits))]
            fewer += [
                [*edits[:at], (path, less), *edits[at + 1 :]]
                for at, (path, value) in enumerate(edits)
                for less in smaller(value)
            ]
            changed = [step | {"edits": it} for it in fewer]
            changed += (
                [step | {"body": it} for it in smaller(step["body"])] if step["method"] == "PATCH" and not edits else []
            )
            yield from ([*steps[:index], it, *steps[index + 1 :]] for it in changed)

    while better := next(filter(shows, candidates()), None):
        steps = better
    return steps


def signature(it: Difference) -> str:
    """Differences that have the same are likely to have one cause."""
    if it.real["code"] == it.ours["code"] < 300:
        return f"{it.kind} has another {it.after(with_plain_owners).parts()[0][0]}"
    return f"{it.kind} gets {it.ours['code']} {it.ours.get('causes', '')} for {it.real['code']} {it.real.get('causes', '')}"


def describe(seed: int, it: Difference) -> str:
    sent = it.step.get("edits") or it.step.get("body")
    lines = [
        f"seed {seed}: {signature(it)}",
        f"{it.step['method']} {it.step['path']} {it.step.get('type', '')} {json.dumps(sent)}",
    ]
    lines += [f"{who}: {message}" for who, message in zip(("real", "ours"), it.messages, strict=True) if message]
    if it.real["code"] == it.ours["code"] < 300:
        lines += [
            f"{where}: real {json.dumps(real)}, ours {json.dumps(ours)}"
            for where, real, ours in it.after(with_plain_owners).parts()[:3]
        ]
    return "\n    ".join(line[:500] for line in lines)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 tests/fidelity/differ", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the first sequence")
    parser.add_argument("--requests", type=int, default=20_000, help="how many to compare")
    parser.add_argument(
        "--kind", action="append", default=[], help="only this kind, or Thing for custom resources; repeatable"
    )
    parser.add_argument("--cases", type=Path, help="shrink each difference, and write it to this file as a parity case")
    args = parser.parse_args()

    known: Counter[str] = Counter()
    unknown: Counter[str] = Counter()
    cases = ["from _sequences import see_sequence\n"]
    with ExitStack() as stack:
        servers = start(stack)
        catalog = Catalog(servers[0])
        compared = 0
        for seed in count(args.seed):
            kind, steps = catalog.sequence(seed, args.kind)
            number, found = compare(servers, kind, steps, known)
            compared += number
            if found and not unknown[signature(found)]:
                print(describe(seed, found), flush=True)
                if args.cases:
                    least = pprint.pformat(
                        json.loads(json.dumps(shrunk(servers, kind, steps[:number], found))),
                        width=110,
                        sort_dicts=False,
                    )
                    cases.append(f"def case_seed_{seed}(k):\n    see_sequence(k, *{least})\n")
                    args.cases.write_text("\n\n".join(cases))
            unknown.update([signature(found)] if found else [])
            if compared >= args.requests:
                break
    print(f"{compared} requests in the sequences of seeds {args.seed} to {seed}")
    print("".join(f"  {times} by the rule {rule}\n" for rule, times in known.most_common()), end="")
    print(f"  {unknown.total()} by no rule")
    return 1 if unknown else 0


sys.exit(main())
