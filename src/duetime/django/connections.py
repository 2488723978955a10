"""Django's connections around users' code, as around a request. It needs no installed app."""

import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import django
from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.apps import apps
from django.conf import ENVIRONMENT_VARIABLE, settings
from django.db import connections, reset_queries

from duetime.django import lending
from duetime.django.lending import give_up_turn as give_up_turn
from duetime.django.lending import resume_turn as resume_turn
from duetime.django.settings import Database, is_testing
from duetime.engine.coroutines import on_own_thread, to_the_end

if TYPE_CHECKING:
    from duetime.store.store import Framework, Store

_T = TypeVar("_T")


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
                    adopted = await on_orms_thread(lending.adopt)
                    try:
                        yield
                    finally:
                        await on_orms_thread(adopted.close)
            else:
                yield
        finally:
            await on_orms_thread(end_thread)


async def on_orms_thread(call: Callable[[], _T]) -> _T:
    """A cancellation would drop a call that is still queued, and with it a rollback or a close."""
    return await to_the_end(sync_to_async(call)())


def is_installed() -> bool:
    return apps.ready and apps.is_installed("duetime.django")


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
    databases = [Database(*each) for each in connections.settings.items()]
    return {
        "module": os.environ.get(ENVIRONMENT_VARIABLE),
        "names": {each.alias: each.name for each in databases if each.settings["NAME"]},
        "hidden": [
            each.alias
            for each in databases
            if is_testing() and (each.is_in_memory or not each.is_throwaway)
        ],
    }


@contextmanager
def importing_in_child(described: dict[str, Any]) -> Iterator[None]:
    """Goes around the import of the work, which may be what configures Django."""
    if described["module"]:
        _use_databases(described["names"])
        django.setup()
    yield
    if settings.configured:
        _use_databases(described["names"])
        # Nothing here would keep a test from the real database.
        for alias in described["hidden"]:
            connections.settings[alias]["ENGINE"] = "django.db.backends.dummy"
            connections[alias] = connections.create_connection(alias)


def _use_databases(names: dict[str, str]) -> None:
    """In a test, they are not those of the settings file."""
    for alias in names.keys() & connections.settings.keys():
        connections.settings[alias]["NAME"] = names[alias]


def transactions_for(store: "Store", alias: str) -> "Framework":
    from duetime.django.transactions import DjangoTransactions

    return DjangoTransactions(store, alias)
