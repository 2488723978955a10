"""What the manual promises, as checks on a finished run. Nothing here imports duetime."""

from tests.simulator.model import firings
from tests.simulator.model.instants import Account
from tests.simulator.model.owed import Past


class Audit:
    def __init__(self, specs, events, records, work_log):
        """`specs` has each queue's policies. Only those that no deploy changes are read."""
        self._specs, self._events, self._records, self._work_log = specs, events, records, work_log
        past = Past(events)
        self._accounts = [
            Account(past, spec, tenant, records)
            for spec in past.spans[-1].in_force.values()
            for tenant in (past.spans[-1].stays if spec.per_tenant else [""])
        ]

    def mistakes(self):
        """What no amount of waiting can put right."""
        return [
            *firings.wrong_effects(self._records, self._specs, self._work_log.returned),
            *firings.wrong_endings(
                self._records, self._specs, self._events, self._work_log.failures
            ),
            *firings.wrong_timers(self._records, self._events),
            *(mistake for account in self._accounts for mistake in account.mistakes()),
        ]

    def outstanding(self, horizon):
        """What was due by `horizon`, and is not done."""
        return [
            *firings.unfinished(self._records, horizon),
            *(gap for account in self._accounts for gap in account.unaccounted(horizon)),
        ]
