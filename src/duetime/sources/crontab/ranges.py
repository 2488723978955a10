"""cronie's ~, which stands for one value of a range."""

import re

from duetime.cadence.cron.fields import DAY, FIELDS, Field
from duetime.model.spread import stable_hash

_RANGE = re.compile(r"(\w*)~(\w*)(/[0-9]+)?")
_DAYS_IN_EVERY_MONTH = 28


def pick_values(fields: list[str], seed: str) -> str:
    """Five time fields as cron text, with a value in the place of each range.

    cronie picks anew whenever it reads the file. Runners must agree, so here the seed decides.
    A job's name depends on the result, so the way of picking must never change.
    """
    return " ".join(
        ",".join(
            _pick(field, item, f"{field.name} {index} {seed}")
            for index, item in enumerate(text.split(","))
        )
        for field, text in zip(FIELDS[1:], fields, strict=True)
    )


def _pick(field: Field, item: str, seed: str) -> str:
    if not (match := _RANGE.fullmatch(item.lower())):
        return item
    first, last, step = match.groups()
    if step:
        raise field.error(item, "has a step after a ~", "Write ~ alone, or a step as in 5-59/10.")
    low = field.number(first) if first else field.low
    high = field.number(last) if last else field.high
    if low > high:
        raise field.error(item, "runs backwards", "Put the lower value first, as in 1~5.")
    if field is DAY and not last:
        # The pick is for good, and the 31st would miss five months of every year.
        high = max(low, _DAYS_IN_EVERY_MONTH)
    return str(low + stable_hash(seed) % (high - low + 1))
