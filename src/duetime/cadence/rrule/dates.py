"""iCalendar's dates and times: 20260105, 20260105T090000 and 20260105T090000Z."""

import re
from datetime import datetime, timedelta

from duetime.cadence.window import Moment
from duetime.cadence.words import shown
from duetime.errors import DefinitionError
from duetime.times import MICROSECOND

_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001


def read_date(name: str, text: str) -> Moment:
    """`name` is the line or part that holds it."""
    fix = "Write 20260105 for a date, 20260105T090000 for a local time, and add Z for UTC."
    if not (found := re.fullmatch(r"[0-9]{8}(T[0-9]{6})?(?(1)(Z?))", text.upper())):
        raise DefinitionError(f"{name} has {shown(text)}, which is not a date or a time", fix)
    try:
        micros = (datetime.fromisoformat(found[0].removesuffix("Z")) - _EPOCH) // MICROSECOND
    except ValueError:
        raise DefinitionError(f"{name} has {text}, which no calendar has", fix) from None
    return Moment("instant" if found[2] else "wall" if found[1] else "day", micros)


def date_text(moment: Moment) -> str:
    text = face(moment.micros).isoformat().replace("-", "").replace(":", "")
    return {"day": text[:8], "wall": text, "instant": f"{text}Z"}[moment.kind]


def face(wall: int) -> datetime:
    return _EPOCH + timedelta(0, 0, wall)
