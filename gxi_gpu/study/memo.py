"""What the traits of one run share."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Made = TypeVar("Made")


class Memo:
    """Keeps the latest of each kind of thing, so that memory does not grow with the traits."""

    def __init__(self) -> None:
        self._held: dict[str, tuple[Hashable, Any]] = {}

    def once(self, kind: str, key: Hashable, make: Callable[[], Made]) -> Made:
        """`key` is all else that it depends on."""
        if kind not in self._held or self._held[kind][0] != key:
            self._held.pop(kind, None)
            self._held[kind] = key, make()
        return self._held[kind][1]


def once(memo: Memo | None, kind: str, key: Hashable, make: Callable[[], Made]) -> Made:
    """A lone trait has no memo, so that nothing outlives its use."""
    return memo.once(kind, key, make) if memo else make()
