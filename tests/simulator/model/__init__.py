"""What the manual promises, as checks on a finished run. Nothing here imports duetime."""

from tests.simulator.model import firings, lua, recurrences
from tests.simulator.model.history import RECURRING
from tests.simulator.model.instants import Account
from tests.simulator.model.owed import Past


class Audit:
    def __init__(self, specs, events, records, work_log, clock_log, game_log):
        """`specs` has each queue's policies. Only those that no deploy changes are read."""
        self._specs, self._events, self._records, self._work_log = specs, events, records, work_log
        self._game_log = game_log
        self._ours = records._replace(firings=[f for f in records.firings if f.queue in specs])
        past = Past(events)
        self._first_seen = past.first_seen
        self._accounts = [
            Account(past, spec, tenant, records)
            for spec in past.spans[-1].in_force.values()
            if spec.name != RECURRING
            for tenant in (past.spans[-1].stays if spec.per_tenant else [""])
        ]
        if RECURRING in specs:
            self._accounts += recurrences.accounts(past, events, records, work_log, clock_log)

    def mistakes(self):
        """What no amount of waiting can put right."""
        return [
            *firings.wrong_effects(self._ours, self._specs, self._work_log.returned),
            *firings.wrong_endings(self._ours, self._specs, self._events, self._work_log),
            *firings.wrong_timers(self._records, self._events),
            *(lua.wrong_calls(self._records, self._game_log) if self._game_log else ()),
            *(mistake for account in self._accounts for mistake in account.mistakes()),
        ]

    def outstanding(self, horizon):
        """What was due by `horizon`, and is not done."""
        return [
            *firings.unfinished(self._records, horizon),
            *(lua.unaccounted(self._records, self._first_seen, horizon) if self._game_log else ()),
            *(gap for account in self._accounts for gap in account.unaccounted(horizon)),
        ]
