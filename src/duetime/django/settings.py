"""Reading DUETIME and DATABASES."""

import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlencode, urlsplit

from django.conf import settings
from django.core import mail
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.creation import TEST_DATABASE_PREFIX

from duetime.errors import UsageError, did_you_mean
from duetime.store import Location

_KEYS = ("DATABASE", "KEEP_COMPLETED", "KEEP_FINISHED", "POOL_SIZE")
_NOT_FOR_LIBPQ = {
    *("assume_role", "isolation_level", "pool", "server_side_binding"),
    *("connection_factory", "context", "cursor_factory", "prepare_threshold", "row_factory"),
}


def options() -> Mapping[str, Any]:
    given = getattr(settings, "DUETIME", {})
    if not isinstance(given, Mapping):
        raise UsageError('the setting DUETIME must be a dict, such as {"DATABASE": "default"}')
    for key in given.keys() - set(_KEYS):
        advice = did_you_mean(str(key).upper(), _KEYS) or f"The keys are {', '.join(_KEYS)}."
        raise UsageError(f"the setting DUETIME has no key {key!r}. {advice}")
    return given


class Database(NamedTuple):
    """One of DATABASES as it is now. Test runners change it after everything is imported."""

    alias: str
    settings: Mapping[str, Any]

    @classmethod
    def configured(cls) -> "Database":
        alias = options().get("DATABASE", DEFAULT_DB_ALIAS)
        if not isinstance(alias, str) or alias not in connections.settings:
            raise UsageError(
                f'DUETIME["DATABASE"] is not one of DATABASES: {", ".join(connections.settings)}.'
                " Give its name there, and not a URL."
            )
        return cls(alias, connections.settings[alias])

    @property
    def name(self) -> str:
        return str(self.settings["NAME"])

    @property
    def is_in_memory(self) -> bool:
        return self.name == ":memory:" or "mode=memory" in self.name

    @property
    def is_throwaway(self) -> bool:
        """Whether it is one that a test runner has made, or is gone when the process ends."""
        if self.is_in_memory or not is_testing():
            return self.is_in_memory
        if chosen := self.settings["TEST"]["NAME"]:
            # A parallel run adds a number to the name, or to a file's stem.
            return str(chosen) in (self.name, re.sub(r"_\d+(?=(\.\w+)?$)", "", self.name))
        return self._vendor == "postgresql" and self.name.startswith(TEST_DATABASE_PREFIX)

    @property
    def location(self) -> Location:
        if self._vendor == "postgresql":
            return Location(self._url())
        if self._vendor != "sqlite":
            raise UsageError(
                f'duetime keeps its records in SQLite or PostgreSQL, and DATABASES["{self.alias}"]'
                f" is {self.settings['ENGINE']}. Give it a separate database: add one such as"
                ' "jobs" to DATABASES, and set DUETIME = {"DATABASE": "jobs"}.'
            )
        if self.is_in_memory:
            return Location(f"{self.alias} (in memory)")
        is_uri = self.name.startswith("file:")
        return Location(Path(unquote(urlsplit(self.name).path) if is_uri else self.name))

    @property
    def _vendor(self) -> str:
        return connections[self.alias].vendor

    def _url(self) -> str:
        given, extras = self.settings, self.settings["OPTIONS"]
        query = {"host": given["HOST"], "port": given["PORT"], "user": given["USER"]}
        query = {key: value for key, value in query.items() if value} | {
            key: int(value) if isinstance(value, bool) else value
            for key, value in extras.items()
            if key not in _NOT_FOR_LIBPQ and value is not None
        }
        if role := extras.get("assume_role"):
            escaped = role.replace("\\", "\\\\").replace(" ", "\\ ")
            query["options"] = f"{query.get('options', '')} -c role={escaped}".strip()
        if given["PASSWORD"]:
            query["password"] = given["PASSWORD"]
        path = quote(given["NAME"] or "", safe="")
        return f"postgresql:///{path}?{urlencode(query, quote_via=quote)}".removesuffix("?")


def is_testing() -> bool:
    """Django's test runner and pytest-django both set up this outbox. So does one mail backend."""
    return hasattr(mail, "outbox") and "django.test.utils" in sys.modules
