"""Moving a renamed schedule's finished firings to its new name, a batch at a time."""

from duetime.durations import MILLISECOND
from duetime.engine.context import RunnerContext
from duetime.engine.log import log
from duetime.engine.planning.renaming import FIRINGS_AT_ONCE
from duetime.engine.service import Service
from duetime.store.tables.renames import NameRow

_BETWEEN_STEPS = 20 * MILLISECOND


class HistoryMover(Service):
    def __init__(self, context: RunnerContext) -> None:
        super().__init__()
        self.poll = context.settings.heartbeat_interval
        self._context = context
        self._superseded: set[str] = set()

    def step(self) -> int | None:
        with self._context.read() as tx:
            names = list(tx.renames.all().values())
        self._report_superseded(names)
        if not any(row.has_history for row in names):
            return None
        with self._context.transaction() as tx:
            tx.renames.lock(shared=True)
            tx.pruning.lock()  # Runners take turns at this too.
            if row := next((row for row in tx.renames.all().values() if row.has_history), None):
                tx.renames.move_history(row, FIRINGS_AT_ONCE)
        return _BETWEEN_STEPS

    def _report_superseded(self, names: list[NameRow]) -> None:
        declared = self._context.model.schedules
        ours = {row.name: row.queue for row in names if row.name in declared}
        superseded = {name for name, queue in ours.items() if name != queue}
        for name in sorted(superseded - self._superseded):
            log.warning(
                "%s: renamed to %s, so this runner starts no more of its firings for as long as"
                " another runner declares that name",
                *(name, ours[name]),
                extra={"schedule": name},
            )
        self._superseded = superseded
