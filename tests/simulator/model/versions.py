"""Which instants a recurrence is owed, worked out from its edits alone."""

from dataclasses import dataclass
from itertools import combinations_with_replacement, groupby, product
from typing import NamedTuple

from tests.simulator.model.history import (
    MINUTE,
    Draft,
    Put,
    RecurrencePaused,
    RecurrenceResumed,
    Removal,
)
from tests.simulator.model.owed import Pause


@dataclass
class Life:
    """From a put to the removal, if there has been one."""

    removal: Removal | None = None


class Version(NamedTuple):
    at: int
    draft: Draft | None
    """None once it is removed."""
    pause: Pause | None
    life: Life


class Owed(NamedTuple):
    instant: int
    time: int
    """What names it: the wall time for a fixed-time cadence, and otherwise the instant."""
    version: Version


def versions_of(key, events):
    """One for each commit that changed it."""
    versions = [Version(0, None, None, Life())]
    for event in events:
        last, at = versions[-1], event.at
        match event:
            case Put() if event.drafts.get(key, last.draft) != last.draft:
                life = last.life if last.draft else Life()
                versions.append(Version(at, event.drafts[key], last.pause, life))
            case RecurrencePaused() if event.key == key and last.draft and not last.pause:
                versions.append(last._replace(at=at, pause=Pause(at)))
            case RecurrenceResumed() if event.key == key and last.pause:
                last.pause.replayed, last.pause.has_ended = event.catch_up, True
                versions.append(last._replace(at=at, pause=None))
            case Removal() if last.draft and event.whose in (key, last.draft.owner):
                last.life.removal = event
                versions.append(Version(at, None, None, last.life))
    return versions[1:]


def readings(versions, relived):
    """Each way to date the edits. There is only one, unless the clock was set back.

    An edit made in a time that the clock went through twice may take hold anywhere in that time.
    Every instant is a whole minute, so one choice in each minute stands for all.
    """
    choices = []
    for times, group in groupby(versions, lambda version: relived.around(version.at)):
        dates = [version.at for version in group]
        if times:
            first_minute = times.start - times.start % MINUTE + MINUTE
            moments = [times.start, *range(first_minute, times.stop, MINUTE)]
            choices.append(combinations_with_replacement(moments, len(dates)))
        else:
            choices.append([dates])
    for choice in product(*choices):
        dates = (date for group in choice for date in group)
        yield [version._replace(at=at) for version, at in zip(versions, dates, strict=True)]


def owed(versions, until):
    """Whether or not they are paused. A cadence gives each wall time once, whatever the zone."""
    ends = [version.at for version in versions[1:]] + [until]
    coming, reached, before = [], 0, None
    for version, end in zip(versions, ends, strict=False):
        if draft := version.draft:
            offset = draft.offset
            if before and before.cadence == draft.cadence:
                jumped = _multiples(draft.cadence.period, reached, version.at + offset)
                coming += [(time - before.offset, time) for time in jumped]
                reached = max(reached, version.at + offset)
            else:
                coming, reached = [], version.at + offset
            passed = _multiples(draft.cadence.period, reached, end + offset)
            coming += [(time - offset, time) for time in passed]
            reached = max(reached, end + offset)
            yield from (Owed(instant, time, version) for instant, time in coming if instant <= end)
            coming = [(instant, time) for instant, time in coming if instant > end]
        before = draft


def _multiples(period, after, through):
    return range(after - after % period + period, through + 1, period)
