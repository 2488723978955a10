"""How long a queue's finished firings are kept."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol


class Retention(NamedTuple):
    completed: int
    finished: int
    """For the failed, the skipped and the cancelled."""


class OwnRetention(NamedTuple):
    """What a schedule or a use case asks for. None leaves it to the app."""

    completed: int | None = None
    finished: int | None = None

    def or_longer(self, other: "OwnRetention") -> "OwnRetention":
        given = (
            [each for each in pair if each is not None] for pair in zip(self, other, strict=True)
        )
        return OwnRetention(*(max(each, default=None) for each in given))

    def over(self, default: Retention) -> Retention:
        return Retention(
            default.completed if self.completed is None else self.completed,
            default.finished if self.finished is None else self.finished,
        )


class Keeps(Protocol):
    """A schedule or a work."""

    @property
    def keep_completed(self) -> int | None: ...

    @property
    def keep_finished(self) -> int | None: ...


def own_retention(declared: Keeps) -> OwnRetention:
    return OwnRetention(declared.keep_completed, declared.keep_finished)


class Retentions(NamedTuple):
    """Those of all the queues in a database, as one app sees them."""

    default: Retention
    own: Mapping[str, OwnRetention]

    def of(self, queue: str) -> Retention:
        return self.own[queue].over(self.default) if queue in self.own else self.default

    @property
    def shortest(self) -> int:
        return min(map(min, (self.default, *map(self.of, self.own))))
