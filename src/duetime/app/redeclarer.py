"""Taking up what is declared after the runner has started."""

from duetime.durations import MILLISECOND, SECOND
from duetime.engine.log import indented, log
from duetime.engine.runner import Runner, require_runnable, works_in_use
from duetime.engine.service import Service
from duetime.errors import DefinitionError
from duetime.operations.context import AppContext

_POLL, _POLL_WHILE_INVALID = 250 * MILLISECOND, SECOND


class Redeclarer(Service):
    poll = _POLL

    def __init__(self, context: AppContext, runner: Runner) -> None:
        super().__init__()
        self._context, self._runner = context, runner
        self._seen = self._logged = ""

    def step(self) -> None:
        running = self._runner.context.model
        try:
            if (model := self._context.model) is not running:
                require_runnable([w for w in works_in_use(model) if w.name not in running.works])
                self._runner.redeclare(model)
        except DefinitionError as error:
            self._complain(str(error))
        else:
            self.poll, self._seen, self._logged = _POLL, "", ""

    def _complain(self, problems: str) -> None:
        """Only of what lasts: a decorator that is not yet applied looks like a mistake too."""
        if problems == self._seen and problems != self._logged:
            self._logged = problems
            log.error(
                "new declarations are not taken up, and the old ones run:%s", indented(problems)
            )
        self.poll, self._seen = _POLL_WHILE_INVALID, problems
