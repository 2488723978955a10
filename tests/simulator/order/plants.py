"""Bugs to plant in followers, the records of occurrences, limits and `replace`."""

from collections import Counter
from unittest.mock import patch

import msgspec

from duetime.engine.planning import counting, drops, following
from duetime.engine.planning.counting import Counting
from duetime.engine.planning.following import Release
from duetime.model.limit_usage import Usage
from duetime.store.tables.claims import Blockers, Claims
from duetime.store.tables.limits import Limits
from duetime.store.tables.occurrences import OccurrenceRow


def follower_early():
    """An occurrence has ended as soon as one of its firings has."""
    return patch.object(Counting, "_has_ended", lambda _, record: bool(record.counts))


def follower_before_last_zone():
    """An occurrence does not wait for the zones that are still to reach it."""
    return patch.object(Counting, "_until_planned", lambda *_: None)


def follower_after_drop():
    """A fan-out with a dropped zone counts as completed."""
    return patch.object(counting, "dropped_part", lambda *_: None)


def follower_lost():
    """The retry of a dead letter releases nothing."""
    each_target = Release.each_target

    def unless_retried(self, record, ended, was):
        return None if was else each_target(self, record, ended, was)

    return patch.object(Release, "each_target", unless_retried)


def follower_doubled():
    """A renamed follower is released under its first name too."""
    make = Release._make

    def make_twice(self, follower, firings, *rest, **options):
        if follower.name.partition("~")[1]:
            old = follower.name.partition("~")[0]
            firings = [*firings, *(each._replace(queue=old) for each in firings)]
        make(self, follower, firings, *rest, **options)

    return patch.object(Release, "_make", make_twice)


def drop_not_inherited():
    """What an upstream drops is not entered for its followers."""
    return patch.object(drops, "_inherited", lambda *_: ())


def upstream_untrue():
    """`fire.upstream` counts every ending as completed."""
    encode = following._encode
    return patch.object(following, "_encode", lambda each: encode(Counter(completed=each.total())))


def counted_twice():
    """A dead letter that is retried stays in its occurrence's count."""
    add = OccurrenceRow.add
    return patch.object(OccurrenceRow, "add", lambda row, state, n: add(row, state, max(0, n)))


def rate_forgets():
    """Only the latest claim counts against a rate."""
    add = Usage.add

    def add_alone(self, *claim):
        self.starts = []
        add(self, *claim)

    return patch.object(Usage, "add", add_alone)


def places_uncounted():
    """What is running already takes no place."""
    return patch.object(Limits, "count_running", lambda *_: 0)


def own_limit_only():
    """A runner goes by its own version of a limit, though another's is stricter."""
    return patch.object(Limits, "declared", lambda *_: {})


def beside_replacement():
    """A replacement starts without waiting for what it cancelled to stop."""
    return patch.object(Blockers, "blocks", lambda *_: False)


def replaced_by_itself():
    """A cancelled firing names itself as its replacement."""
    replace = Claims.replace

    def replace_and_misname(self, successors, **options):
        for each in successors:
            running = self.blockers([each.queued_target])
            seqs = [blocker.running_seq for blocker in running if blocker.running_seq]
            themselves = [msgspec.structs.replace(c, seq=c.seq + 1) for c in self.by_seq(seqs)]
            replace(self, themselves, **options)

    return patch.object(Claims, "replace", replace_and_misname)


ALL = (
    *(follower_early, follower_before_last_zone, follower_after_drop, follower_lost),
    *(follower_doubled, drop_not_inherited, upstream_untrue, counted_twice),
    *(rate_forgets, places_uncounted, own_limit_only, beside_replacement, replaced_by_itself),
)
