"""Checking recurrences, which may come from strangers, before anything is written."""

from collections.abc import Callable
from datetime import UTC
from typing import NamedTuple, Self

import msgspec

from duetime.cadence import Cadence
from duetime.cadence.business.holidays import Holidays, read_holidays
from duetime.cadence.refusals import for_end_user
from duetime.cadence.words import length_in_words
from duetime.durations import DAY
from duetime.engine.planning.recurrence_edits import Draft
from duetime.errors import DefinitionError, UsageError
from duetime.model.expressions import sample_inputs
from duetime.model.recurrence import DaysOff
from duetime.model.schedule import Schedule
from duetime.model.target import target_id
from duetime.model.work import Work
from duetime.operations.recurrence import Recurrence
from duetime.plurals import counted
from duetime.work.payloads import decode_payload, encode_input

LONGEST_CADENCE = 1_000
LARGEST_INPUT = 16 * 1024
"""Every firing has a copy, and a runner holds thousands of them."""

_MOST_REMEMBERED = 10_000


class Drafter:
    """For one schedule. It reads each cadence once, however many recurrences share it."""

    def __init__(
        self,
        schedule: Schedule,
        work: Work | None,
        now: int,
        is_stored: Callable[[Draft], bool],
        actor: str = "",
    ) -> None:
        """`work` is None where it is not declared. `is_stored` asks about cadence and zone."""
        self._schedule, self._work, self._now, self._is_stored = schedule, work, now, is_stored
        self._actor = actor
        self._shared_inputs = sample_inputs(schedule)
        self._known: dict[_When, tuple[Cadence, bool]] = {}

    def cadence(self, recurrence: Recurrence) -> Cadence:
        cadence, has_ended = self._read(_When.of(recurrence))
        if has_ended:
            raise _ended(cadence)
        return cadence

    def draft(self, recurrence: Recurrence) -> Draft:
        key, owner = target_id(recurrence.key, "a recurrence's key"), recurrence.owner
        cadence, has_ended = self._read(when := _When.of(recurrence))
        owner = None if owner is None else target_id(owner, "a recurrence's owner")
        payload = self._payload(recurrence.input)
        if not isinstance(recurrence.paused, bool):
            raise UsageError(f"paused is True or False, and not {recurrence.paused!r:.50}")
        paused_by = self._actor if recurrence.paused else None
        draft = Draft(
            key, when.text, cadence._zone.name, owner, payload, *when.days_off(), paused_by
        )
        # One that has run its course may be put again, as at every start.
        if has_ended and not self._is_stored(draft):
            raise _ended(cadence)
        return draft

    def _read(self, when: "_When") -> tuple[Cadence, bool]:
        """With whether it has no instant left."""
        if known := self._known.get(when):
            return known
        text, tz, holidays, on_holiday = when
        if len(text) > LONGEST_CADENCE:
            raise DefinitionError(f"a cadence has at most {LONGEST_CADENCE:,} characters")
        cadence = Cadence.parse(text, tz, holidays=holidays, on_holiday=on_holiday)
        if warnings := cadence._rule.warnings:
            # Whoever typed it is there to ask now, and will never see a log.
            raise for_end_user(DefinitionError.of(warnings), text)
        if (gap := cadence._rule.shortest_gap()) and gap < (least := self._schedule.min_interval):
            raise DefinitionError(
                f"that is too often: its times can be {_length(gap)} apart, and must be at least"
                f" {_length(least)} apart",
                f"The limit is the min_interval of {self._schedule.name}.",
            )
        if len(self._known) >= _MOST_REMEMBERED:
            self._known.clear()
        self._known[when] = cadence, cadence._rule.after(self._now, cadence._zone) is None
        return self._known[when]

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


class _When(NamedTuple):
    text: str
    tz: str
    holidays: Holidays | None
    on_holiday: str | None

    @classmethod
    def of(cls, given: Recurrence) -> Self:
        tz = "UTC" if given.tz is UTC else getattr(given.tz, "key", given.tz)
        texts = {
            "a cadence": given.cadence,
            "a time zone": tz,
            "on_holiday": given.on_holiday or "",
        }
        for what, text in texts.items():
            if not isinstance(text, str):
                raise DefinitionError(f"{what} is text, and cannot be {type(text).__name__}")
        holidays = None if given.holidays is None else read_holidays(given.holidays)
        return cls(given.cadence, str(tz), holidays, given.on_holiday)

    def days_off(self) -> tuple[str | None, str | None]:
        """As a row has them, and their code."""
        if self.holidays is None:
            return None, None
        days_off = DaysOff(self.holidays.to_data(), self.on_holiday)
        return msgspec.json.encode(days_off).decode(), self.holidays.code


def _length(micros: int) -> str:
    words = counted(micros // DAY, "day") if micros % DAY == 0 else length_in_words(micros)
    return words if words[0].isdigit() else f"1 {words}"


def _ended(cadence: Cadence) -> DefinitionError:
    if year := cadence._rule.known_through:
        return DefinitionError(f"that would never fire: its holidays are known only through {year}")
    return DefinitionError(f"that would never fire, since its time is past: {cadence.describe()}")
