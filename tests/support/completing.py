"""Work that writes a row and calls `fire.complete`, and whose first attempt may go wrong.

Each plan is written once, as a coroutine. With a plain driver it never has anything to wait for.
"""

import os
import signal
from contextlib import asynccontextmanager, suppress
from inspect import isawaitable

from duetime.store.states import State
from tests.support import callers
from tests.support.callers import execute

TABLE = "CREATE TABLE effects (target TEXT, attempt INTEGER)"


class Abort(Exception):
    pass


def in_a_thread(fire, db: str, caller: str, plan: str):
    with suppress(StopIteration):
        _follow(fire, db, caller, plan, is_async=False).send(None)


async def in_a_coroutine(fire, db: str, caller: str, plan: str):
    await _follow(fire, db, caller, plan, is_async=True)


def effects(db):
    return sorted(callers.run(db, "SELECT target || ' in ' || attempt FROM effects"))


async def _follow(fire, db, caller, plan, *, is_async):
    async def write(connection):
        await execute(connection, f"INSERT INTO effects VALUES ('{fire.target}', {fire.attempt})")
        await _done((fire.aio if is_async else fire).complete(connection))

    plan = plan if fire.attempt == 1 and not _has_been_killed(db, fire, plan) else "commit"
    if plan == "lose the claim":
        taken_over = f"state = {State.RETRYABLE}, token = NULL WHERE target = '{fire.target}'"
        callers.run(db, f"UPDATE duetime_firings SET {taken_over}")
    with suppress(Abort):
        async with entered(getattr(callers, caller)(db)) as connection:
            if plan == "undo a later savepoint":
                await execute(connection, "DELETE FROM effects WHERE false")
            if "savepoint" in plan:
                with suppress(Abort):
                    async with _savepoint(connection):
                        await write(connection)
                        raise Abort
            if not plan.endswith("savepoint"):
                await write(connection)
            if plan == "roll back":
                raise Abort
            if plan == "die before the commit":
                os.kill(os.getpid(), signal.SIGKILL)
    if plan == "die after the commit":
        os.kill(os.getpid(), signal.SIGKILL)


def _has_been_killed(db, fire, plan):
    """A runner's death costs no attempt, so `fire.attempt` does not show it."""
    query = f"SELECT crashes FROM duetime_firings WHERE target = '{fire.target}'"
    return plan.startswith("die") and callers.run(db, query) != [0]


@asynccontextmanager
async def _savepoint(connection):
    if hasattr(connection, "begin_nested"):
        async with entered(connection.begin_nested()):
            yield
        return
    await execute(connection, "SAVEPOINT inner_part")
    try:
        yield
    finally:
        await execute(connection, "ROLLBACK TO inner_part")


@asynccontextmanager
async def entered(block):
    if hasattr(block, "__aenter__"):
        async with block as value:
            yield value
    else:
        with block as value:
            yield value


async def _done(result):
    if isawaitable(result):
        await result
