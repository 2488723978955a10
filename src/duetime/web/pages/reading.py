"""What all the pages share: one reading of the database, and a 404 for what is not in it."""

from collections.abc import Callable
from typing import Any, TypeVar

from duetime.errors import UsageError, worded
from duetime.operations.context import AppContext
from duetime.operations.queries.schedules import present
from duetime.store.transaction import Transaction
from duetime.times import to_datetime
from duetime.web.access import Refusal
from duetime.web.parameters import Parameters

Data = dict[str, Any]
View = Callable[[AppContext, Parameters], Data]
_FoundT = TypeVar("_FoundT")


def reading(context: AppContext, read: Callable[[Transaction | None, int], Data]) -> Data:
    """Pages tell the time by the database's clock, since that decides what is due."""
    with context.store.peek() as tx:
        now = present(context, tx)
        return {"now": to_datetime(now), **read(tx, now)}


def or_404(look_up: Callable[[], _FoundT]) -> _FoundT:
    try:
        return look_up()
    except UsageError as error:
        raise Refusal(404, worded(error, "page")) from None
