"""Each limit's size, and what it is holding back."""

from collections.abc import Mapping
from dataclasses import dataclass

from duetime.model.limits import Limit
from duetime.operations.queries.holds import holding_limits
from duetime.operations.queries.paging import MOST_COUNTED
from duetime.store.reports.health import HealthQueries
from duetime.store.transaction import Transaction


@dataclass(frozen=True, slots=True)
class LimitView:
    name: str
    size: str
    """Such as "50/s and 10 at once". Runners may disagree during a deploy, and then it has "or"."""
    queues: list[str]
    holding: dict[str, int]
    """By queue, how many firings are ready and wait for it, as far as MOST_COUNTED + 1."""


def limit_views(source: Mapping[str, Limit], tx: Transaction | None) -> list[LimitView]:
    """As the live runners declare them or, failing that, as the source does."""
    declared = tx.limits.declared() if tx else {}
    held = holding_limits(tx, declared) if tx else {}
    waiting = HealthQueries(tx.session).backlogs([*held], MOST_COUNTED + 1) if tx and held else {}
    return [
        LimitView(
            name,
            " or ".join(sorted(set(map(str, versions)))),
            sorted({queue for each in versions for queue in each.queues}),
            {
                queue: count
                for queue, count in sorted(waiting.items())
                if count and any(each.name == name for each in held[queue])
            },
        )
        for name, versions in sorted(({n: [source[n]] for n in source} | declared).items())
    ]
