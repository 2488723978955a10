"""What a scenario is made of.

A contestant returns figures by name. The last word of a name is its unit: "p99 lateness ms".
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

Engine = Literal["SQLite", "PostgreSQL"]
Figures = dict[str, float]

ENGINES: tuple[Engine, ...] = ("SQLite", "PostgreSQL")


@dataclass(frozen=True)
class Trial:
    """One contestant on one piece of work."""

    name: str
    function: str
    """As "peers.huey.drain". It takes `sizes`, `options` and, if there is an engine, `db`."""
    engine: Engine | None = None
    sizes: Mapping[str, int] = field(default_factory=dict)
    """These shrink with --scale, and are shown beside the figures."""
    options: Mapping[str, object] = field(default_factory=dict)
    after: "Trial | None" = None
    """Run once to prepare a database, of which this trial gets a copy each time."""
    timeout: float = 120

    def sizes_at(self, scale: float) -> dict[str, int]:
        return {what: max(2, round(size * scale)) for what, size in self.sizes.items()}


@dataclass(frozen=True)
class Target:
    """A bound on our figure divided by the best rival's or, with no rivals, on the figure."""

    work: str
    figure: str
    """A pattern with * stands for whichever figure does worst."""
    ours: Trial
    rivals: Sequence[Trial] = ()
    at_least: float | None = None
    at_most: float | None = None
    rival_figure: str | None = None
    """If it has another name than ours."""


@dataclass(frozen=True)
class Scenario:
    name: str
    about: str
    targets: Sequence[Target] = ()
    also: Sequence[Trial] = ()
    """Measured and shown, with no target."""
    runs_once: bool = False

    @property
    def trials(self) -> list[Trial]:
        judged = [trial for target in self.targets for trial in (target.ours, *target.rivals)]
        return list({trial.name: trial for trial in (*judged, *self.also)}.values())
