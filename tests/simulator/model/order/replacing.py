"""Under `replace`, a firing gives way only to a newer one, and never runs beside it."""

from tests.simulator.model.history import CancelAsked
from tests.simulator.model.order.history import Replay, is_claim, occurrence_in

_REPLACEMENT = "its replacement, "


def wrong_replacements(specs, events, sightings, tally):
    replay, under_lease = Replay(events), set()
    asked = {event.firing for event in events if type(event) is CancelAsked}
    for commit, old, new in replay.changes():
        was_replaced = (new.cancelled_by or "").startswith(_REPLACEMENT)
        if new.status == "cancelled" and not was_replaced and new.id not in asked:
            yield f"{new.id} is cancelled, though nothing called for that"
        if was_replaced and not (old and old.cancelled_by):
            tally[f"firings replaced while {old.status}"] += 1
            named = new.cancelled_by.removeprefix(_REPLACEMENT)
            if specs[new.queue].on_overlap != "replace" or not _is_newer(named, new, replay):
                yield f"{new.id} gave way to {named}, which is no newer firing of its target"
        if specs[new.queue].on_overlap != "replace":
            continue
        if old and old.claim and old.claim != new.claim and old.runner not in commit.runners:
            under_lease.discard(old.claim)
        if is_claim(old, new):
            under_lease.add(new.claim)
            for other in _of_same_target(new, replay):
                if other.claim:
                    yield f"{new.id} was claimed beside {other.id}"
    # A runner that was given up, or whose claim a failover lost, cannot know that at once.
    for first, second in sightings.side_by_side:
        if {first, second} <= under_lease:
            yield f"the work of {second[0]} ran beside that of {first[0]}, and no lease was lost"


def has_newer(row, replay):
    return any(_order(other) > _order(row) for other in _of_same_target(row, replay))


def _is_newer(id, row, replay):
    named = replay.of(row.queue, occurrence_in(id), id.partition("/")[2])
    return any(each.target == row.target and _order(each) > _order(row) for each in named)


def _of_same_target(row, replay):
    others = (each for each in replay.rows.values() if each.seq != row.seq)
    return [each for each in others if (each.queue, each.target) == (row.queue, row.target)]


def _order(row):
    return row.instant, row.seq
