"""Two answers to one request that are not the same."""

from collections.abc import Callable
from dataclasses import dataclass, replace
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

    def places(self) -> set[str]:
        return {where for where, *_ in self.parts()}

    def both_refuse(self) -> bool:
        return self.real["code"] >= 300 and self.ours["code"] >= 300

    def after(self, change: Callable[[Object], Object]) -> "Difference":
        """With each object in the answers changed so."""

        def whole(answer: Object) -> Object:
            if not isinstance(body := answer.get("body"), dict):
                return answer
            return answer | {
                "body": body | {"items": list(map(change, body["items"]))} if "items" in body else change(body)
            }

        return replace(self, real=whole(self.real), ours=whole(self.ours))

    def is_gone_after(self, change: Callable[[Object], Object]) -> bool:
        return not self.after(change).parts()


def unequal(real: Any, ours: Any, where: str) -> list[tuple[str, Any, Any]]:
    if isinstance(real, dict) and isinstance(ours, dict):
        return [it for key in real | ours for it in unequal(real.get(key), ours.get(key), f"{where}/{key}")]
    if isinstance(real, list) and isinstance(ours, list) and len(real) == len(ours) and where != "/causes":
        return [it for pair in zip(real, ours, strict=True) for it in unequal(*pair, f"{where}/*")]
    return [] if real == ours else [(where, real, ours)]


def changed(found: Object, **meta: Any) -> Object:
    return found | {"metadata": found.get("metadata", {}) | meta}
