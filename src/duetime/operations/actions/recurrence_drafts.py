"""Checking recurrences, which may come from strangers, before anything is written."""

from collections.abc import Callable
from datetime import UTC

from duetime.cadence import Cadence
from duetime.cadence.words import length_in_words
from duetime.engine.planning.recurrence_edits import Draft
from duetime.errors import DefinitionError, UsageError
from duetime.model.expressions import sample_inputs
from duetime.model.schedule import Schedule
from duetime.model.target import target_id
from duetime.model.work import Work
from duetime.operations.recurrence import Recurrence
from duetime.work.payloads import decode_payload, encode_input

LONGEST_CADENCE = 1_000
LARGEST_INPUT = 16 * 1024
"""Every firing has a copy, and a runner holds thousands of them."""

_MOST_REMEMBERED = 10_000


class Drafter:
    """For one schedule. It reads each cadence once, however many recurrences share it."""

    def __init__(
        self, schedule: Schedule, work: Work | None, now: int, is_stored: Callable[[Draft], bool]
    ) -> None:
        """`work` is None where it is not declared. `is_stored` asks about cadence and zone."""
        self._schedule, self._work, self._now, self._is_stored = schedule, work, now, is_stored
        self._shared_inputs = sample_inputs(schedule)
        self._known: dict[tuple[str, str], tuple[Cadence, bool]] = {}

    def cadence(self, given: object, tz: object) -> Cadence:
        cadence, has_ended = self._read(*_as_text(given, tz))
        if has_ended:
            raise _ended(cadence)
        return cadence

    def draft(self, recurrence: Recurrence) -> Draft:
        key, owner = target_id(recurrence.key, "a recurrence's key"), recurrence.owner
        text, tz = _as_text(recurrence.cadence, recurrence.tz)
        cadence, has_ended = self._read(text, tz)
        owner = None if owner is None else target_id(owner, "a recurrence's owner")
        draft = Draft(key, text, cadence._zone.name, owner, self._payload(recurrence.input))
        # One that has run its course may be put again, as at every start.
        if has_ended and not self._is_stored(draft):
            raise _ended(cadence)
        return draft

    def _read(self, text: str, tz: str) -> tuple[Cadence, bool]:
        """With whether it has no instant left."""
        if known := self._known.get((text, tz)):
            return known
        if len(text) > LONGEST_CADENCE:
            raise DefinitionError(f"a cadence has at most {LONGEST_CADENCE:,} characters")
        cadence, least = Cadence.parse(text, tz), self._schedule.min_interval
        if (gap := cadence._rule.shortest_gap()) is not None and gap < least:
            raise DefinitionError(
                f"that is too often: its times can be {_length(gap)} apart, and must be at least"
                f" {_length(least)} apart",
                f"The limit is the min_interval of {self._schedule.name}.",
            )
        if len(self._known) >= _MOST_REMEMBERED:
            self._known.clear()
        self._known[text, tz] = cadence, cadence._rule.after(self._now, cadence._zone) is None
        return self._known[text, tz]

    def _payload(self, input: object) -> str | None:
        payload = encode_input(input)
        if payload and (size := len(payload.encode())) > LARGEST_INPUT:
            raise UsageError(
                f"a recurrence's input has at most {LARGEST_INPUT:,} bytes as JSON, not {size:,}."
                "\n  Give an id, and let the work look up the rest."
            )
        inputs = self._shared_inputs | (decode_payload(payload) if payload else {})
        if self._work and (problems := self._work.check_inputs(inputs)):
            raise DefinitionError.of(problem._replace(position=None) for problem in problems)
        return payload


def _as_text(cadence: object, tz: object) -> tuple[str, str]:
    zone = "UTC" if tz is UTC else getattr(tz, "key", tz)
    if not isinstance(cadence, str) or not isinstance(zone, str):
        what = "time zone" if isinstance(cadence, str) else "cadence"
        given = type(zone if isinstance(cadence, str) else cadence).__name__
        raise DefinitionError(f"a {what} is text, and cannot be {given}")
    return cadence, zone


def _length(micros: int) -> str:
    words = length_in_words(micros)
    return words if words[0].isdigit() else f"1 {words}"


def _ended(cadence: Cadence) -> DefinitionError:
    return DefinitionError(f"that would never fire, since its time is past: {cadence.describe()}")
