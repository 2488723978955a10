"""What the manual promises of `after`, limits, `replace` and the records of occurrences."""

from collections import Counter

from tests.simulator.model import firings
from tests.simulator.model.order.followers import Following
from tests.simulator.model.order.history import Replay, count
from tests.simulator.model.order.limits import passed_limits
from tests.simulator.model.order.replacing import has_newer, wrong_replacements


class OrderAudit:
    def __init__(self, specs, events, records, counts, work_log, sightings):
        """`counts` is what the record of each occurrence says."""
        self._specs, self._records, self._counts = specs, records, counts
        self._replay, self.tally = Replay(events), Counter()
        self._followers = [
            Following(spec, specs, events, records.drops, sightings)
            for spec in specs.values()
            if spec.after
        ]
        self._mistakes = [
            *(mistake for follower in self._followers for mistake in follower.mistakes),
            *passed_limits(specs, events, self.tally),
            *wrong_replacements(specs, events, sightings, self.tally),
            *self._wrong_skips(work_log),
            *firings.wrong_effects(records, specs, work_log.returned),
        ]
        self.tally = sum((follower.tally for follower in self._followers), +self.tally)

    def mistakes(self):
        """What no amount of waiting can put right."""
        return self._mistakes

    def outstanding(self, horizon):
        """What was due by `horizon`, and is not done."""
        return [
            *firings.unfinished(self._records, horizon),
            *(gap for follower in self._followers for gap in follower.outstanding(horizon)),
            *self._miscounted(horizon),
        ]

    def _wrong_skips(self, work_log):
        """A firing that is skipped after it was made is lost, unless there is a reason."""
        replay = self._replay
        for _, old, new in replay.changes():
            if new.status != "skipped" or not old or old.status == "skipped":
                continue
            spec, paused_at = self._specs[new.queue], replay.dropping_since.get(new.queue)
            if paused_at and spec.after and new.created_at >= paused_at:
                self.tally["releases skipped by a pause"] += 1
            elif not (
                spec.on_overlap == "skip"
                or (spec.on_overlap == "replace" and has_newer(new, replay))
                or (new.target and new.target not in replay.zones)
                or (new.id, "Skip") in work_log.verdicts
            ):
                yield f"{new.id} is skipped, though nothing called for that"

    def _miscounted(self, horizon):
        followed = {spec.after for spec in self._specs.values()}
        names = [name for name, spec in self._specs.items() if spec.per_tenant or name in followed]
        wanted = {(name, each) for name in names for each in self._replay.occurrences(name)}
        for name, occurrence in sorted(wanted | self._counts.keys()):
            rows = self._replay.of(name, occurrence)
            truth = count(row for row in rows if row.has_ended)
            recorded = self._counts.get((name, occurrence), Counter())
            if recorded != truth and all(row.created_at <= horizon for row in rows):
                yield f"the record of {name}@{occurrence} has {dict(recorded)}, not {dict(truth)}"
