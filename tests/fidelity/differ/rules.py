"""The differences that are known. docs/fidelity.md lists them by these names."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kubeclient import Object


@dataclass
class Difference:
    kind: str
    step: Object
    real: Object
    ours: Object
    # What each server said in refusing.
    messages: tuple[str, str]

    def parts(self) -> list[tuple[str, Any, Any]]:
        """Where the two answers differ, with what each has there."""
        return unequal(self.real, self.ours, "")

    def both_refuse(self) -> bool:
        return self.real["code"] >= 300 and self.ours["code"] >= 300


def unequal(real: Any, ours: Any, where: str) -> list[tuple[str, Any, Any]]:
    if isinstance(real, dict) and isinstance(ours, dict):
        return [it for key in real | ours for it in unequal(real.get(key), ours.get(key), f"{where}/{key}")]
    if isinstance(real, list) and isinstance(ours, list) and len(real) == len(ours) and where != "/causes":
        return [it for pair in zip(real, ours, strict=True) for it in unequal(*pair, f"{where}/*")]
    return [] if real == ours else [(where, real, ours)]


def more_causes(it: Difference) -> bool:
    return it.real["code"] == it.ours["code"] == 422 and bool(set(it.real["causes"]) & set(it.ours["causes"]))


RULES: dict[str, Callable[[Difference], bool]] = {
    "further-causes": more_causes,
}


def rule_for(difference: Difference) -> str | None:
    return next((name for name, applies in RULES.items() if applies(difference)), None)
