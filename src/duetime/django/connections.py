"""Django's connections around users' code, as around a request. It needs no installed app."""

import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING, Any

import django
from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.conf import ENVIRONMENT_VARIABLE, settings
from django.db import connections, reset_queries

from duetime.django import lending
from duetime.django.lending import give_up_turn as give_up_turn
from duetime.django.lending import resume_turn as resume_turn
from duetime.engine.coroutines import on_own_thread

if TYPE_CHECKING:
    from duetime.store.store import Framework, Store


@contextmanager
def around_call(*, owns_thread: bool = True) -> Iterator[None]:
    if lending.is_lending():
        with lending.turn(lending.take_turn()), lending.adopt():
            yield
    elif not owns_thread:
        yield
    else:
        _close_old()
        try:
            yield
        finally:
            _close_old()


@asynccontextmanager
async def around_coroutine() -> AsyncIterator[None]:
    """The async ORM gets a thread for this coroutine alone, as it does for a request under ASGI."""
    async with ThreadSensitiveContext():
        try:
            if lending.is_lending():
                with lending.turn(await on_own_thread(lending.take_turn)):
                    adopted = await sync_to_async(lending.adopt)()
                    try:
                        yield
                    finally:
                        await sync_to_async(adopted.close)()
            else:
                yield
        finally:
            await sync_to_async(end_thread)()


def end_thread() -> None:
    if settings.configured:
        connections.close_all()


def _close_old() -> None:
    if settings.configured:
        reset_queries()
        for connection in connections.all(initialized_only=True):
            if not connection.in_atomic_block:
                connection.close_if_unusable_or_obsolete()


def describe() -> dict[str, Any] | None:
    """What an isolated child needs in order to have the same project and databases."""
    if not settings.configured:
        return None
    names = {
        alias: each["NAME"] and str(each["NAME"]) for alias, each in connections.settings.items()
    }
    return {"module": os.environ.get(ENVIRONMENT_VARIABLE), "names": names}


@contextmanager
def importing_in_child(described: dict[str, Any]) -> Iterator[None]:
    """Goes around the import of the work, which may be what configures Django."""
    if described["module"]:
        _use_databases(described["names"])
        django.setup()
    yield
    if settings.configured:
        _use_databases(described["names"])


def _use_databases(names: dict[str, str]) -> None:
    """In a test, they are not those of the settings file."""
    for alias in names.keys() & connections.settings.keys():
        connections.settings[alias]["NAME"] = names[alias]


def transactions_for(store: "Store", alias: str) -> "Framework":
    from duetime.django.transactions import DjangoTransactions

    return DjangoTransactions(store, alias)
