"""What is asked for, and what comes of it."""

from collections import Counter
from dataclasses import dataclass, field

from duetime.operations.records import Firing
from duetime.status import Status


@dataclass(frozen=True)
class FireRequest:
    name: str
    actor: str
    at: int | None = None
    extra: bool = False
    target: object = None
    detach: bool = False
    force: bool = False


@dataclass
class Fired:
    """How it is going, and in the end how it went."""

    targets: int = 1
    """How many there are to look at."""
    counts: Counter[Status] = field(default_factory=Counter)
    """Of those claimed. One that is detached, or awaits a retry, is pending."""
    passed_over: int = 0
    """Already claimed, forbidden by overlap, or with no such instant."""
    firings: list[Firing] = field(default_factory=list)
    """The only one or, for a fan-out, a few that did not complete."""
