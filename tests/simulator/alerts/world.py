"""The ordinary workload and faults, with two channels that every runner sends alerts to."""

from unittest.mock import patch

from duetime.engine.runner import Runner
from duetime.monitoring.alerts import attach, sender
from duetime.store.tables.channels import Channels
from tests.simulator.alerts.channels import Service, StandIn, items_of
from tests.simulator.model.alerts import AlertAudit, Commit, Failed, Sending
from tests.simulator.model.history import MINUTE
from tests.simulator.workload import Workload
from tests.simulator.world import World

_PAST_ANY_REMINDER = 13 * 60 * MINUTE
_ROUNDS = 6


class _WithoutLua(Workload):
    """The game's schedule is not among those that are paused at the end."""

    def __init__(self, *args):
        super().__init__(*args)
        self.game = None


class AlertWorld(World):
    workload_type = _WithoutLua

    def __init__(self, database, seed):
        super().__init__(database, seed)
        self.refusals = 0
        self._burst = self.random.choice([2, 10])
        """Few runs would use up the real one, of ten."""
        self._services = [Service(id, self) for id in ("mail", "chat")]
        self._sendings, self._latest = [], {}
        self._failed = {}
        self._saved = None
        """The task that last wrote a channel's row, and the row."""

    @property
    def time_passed(self):
        """A step forward counts, since the engine cannot tell it from a quiet spell."""
        return self.clock.now + sum(before - after for after, before in self.clock.steps_back)

    def latest_sending(self, channel):
        return self._latest[self.scheduler.current.process, channel]

    def surroundings(self):
        start, save, word = Runner.start, Channels.save, sender.message_about

        def start_with_alerts(runner):
            attach.alert(runner, [], with_health=False)
            start(runner)

        def watched_save(table, row):
            save(table, row)
            self._saved = self.scheduler.current, self.clock.elapsed, row

        def as_items(news, model):
            word(news, model)  # It must not raise.
            return items_of(news)

        yield from super().surroundings()
        yield patch.object(Runner, "start", start_with_alerts)
        yield patch.object(sender, "_BURST", self._burst)
        yield patch.object(Channels, "save", watched_save)
        yield patch.object(sender, "message_about", as_items)
        yield patch.object(
            attach, "channels_for", lambda _: [StandIn(each, self) for each in self._services]
        )

    def roll_back(self, events_kept):
        super().roll_back(events_kept)
        self._failed = self.database.final_failures()

    def _on_commit(self):
        super()._on_commit()
        self._watch_failures()
        self._watch_turns()

    def _watch_failures(self):
        """As they happen, since a dead letter may be cancelled later."""
        before, self._failed = self._failed, self.database.final_failures()
        new = (queue for seq, queue in self._failed.items() if seq not in before)
        self.events += (Failed(self.clock.now, queue) for queue in new)

    def _watch_turns(self):
        saved, self._saved = self._saved, None
        if not saved or saved[:2] != (self.scheduler.current, self.clock.elapsed):
            return  # Any write was rolled back.
        row, commit = saved[2], Commit(self.clock.now, len(self.trace))
        self.events.append(commit)
        if not row.is_sending:
            self.latest_sending(row.id).noted = commit
            return
        leases = self.database.leases()
        for each in self._sendings:
            if each.channel == row.id and not each.noted:
                each.lost_its_lease |= leases.get(each.runner, 0) < self.clock.now
        self._sendings.append(Sending(row.id, row.runner, commit))
        self._latest[self.scheduler.current.process, row.id] = self._sendings[-1]

    def _await_recovery(self):
        """With all work paused, the clock leaps to when any reminder is due."""
        for name in self.workload.names:
            self.clients.pause(name)
        self._wait_for_clients()
        self.scheduler.run_for(2 * MINUTE)
        for _ in range(_ROUNDS):
            self.clock.step(_PAST_ANY_REMINDER)
            self.scheduler.run_for(MINUTE)
            channels, stored = [each.id for each in self._services], self.database
            audit = AlertAudit(
                channels, self._sendings, self.events, stored.records(), stored.alerts()
            )
            mistakes, untold = self.runners.failures() + audit.mistakes(self._burst), audit.untold()
            if mistakes or not untold:
                break
        self.cases = audit.tally()
        self.cases["messages refused"] = self.refusals
        return mistakes or untold
