"""Where a database is, kept so that printing it cannot show a password."""

import logging
import os
import re
from pathlib import Path

from duetime.errors import Advice, UsageError

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")
_USER_PASSWORD = re.compile(r"://[^:/@]*:(.*)@", re.DOTALL)
_QUERY_PASSWORD = re.compile(r"[?&][a-z_]*(?:password|secret)=([^&]*)", re.IGNORECASE)
_CHOICES = "Give the path of a SQLite file, or a postgresql:// URL."

WITH_DB = Advice(" with App(db=...).", cli=" with --db.", page=" where the dashboard is started.")
"""Ends a sentence that tells how to name a database."""


class Location:
    def __init__(self, given: str | os.PathLike[str], *, base: Path | None = None) -> None:
        """`given` is a path or a URL. A relative path is taken from `base`, or from here."""
        text = os.fspath(given) if isinstance(given, os.PathLike) else given
        if not isinstance(text, str):
            raise UsageError(f"db must be text or a path, not {type(given).__name__}. {_CHOICES}")
        found = _SCHEME.match(text)
        # SQLAlchemy users have URLs like postgresql+psycopg:// to hand.
        scheme = found[1].lower().partition("+")[0] if found else ""
        rest = text[found.end() :] if found else text
        self.is_postgres = scheme in ("postgresql", "postgres")
        if self.is_postgres:
            self.address = f"postgresql://{rest}"
            return
        if scheme not in ("", "sqlite"):
            raise UsageError(f"a {scheme}:// database is not supported. {_CHOICES}")
        path = rest.removeprefix("/") if scheme else rest
        if re.search(r"\b(password|dbname|host)\s*=|:[^/\\]*@", path):
            raise UsageError(f"the database is named by something that is not a URL. {_CHOICES}")
        if path in ("", ":memory:"):
            raise UsageError(
                f"the database must be one that lasts, not {path!r}. {_CHOICES}\n"
                "  In tests, duetime.testing.Simulation makes a throwaway one."
            )
        file = ((base or Path()) / Path(path).expanduser()).absolute()
        if scheme and "?" in path:
            _refuse_query(path, file)
        self.address = str(file)

    def __repr__(self) -> str:
        if not self.is_postgres:
            return self.address
        shown = self.address
        for pattern in (_QUERY_PASSWORD, _USER_PASSWORD):
            for found in reversed(list(pattern.finditer(shown))):
                shown = f"{shown[: found.start(1)]}***{shown[found.end(1) :]}"
        return shown

    def scrub(self, message: str) -> str:
        """A driver's message without the password, or the parts that a malformed URL split."""
        passwords = _USER_PASSWORD.findall(self.address) + _QUERY_PASSWORD.findall(self.address)
        for password in passwords if self.is_postgres else ():
            for part in filter(None, (password, *re.split(r"[@/:?#&=,]", password))):
                message = re.sub(rf"(?<!\w){re.escape(part)}(?!\w)", "***", message)
        return message


def _refuse_query(path: str, file: Path) -> None:
    """Unless `file` exists: duetime once took a query as part of the name, and kept data there."""
    bare = path.partition("?")[0] or "duetime.db"
    if not os.path.exists(file):  # noqa: PTH110 (Path.exists raises for a name that is too long)
        raise UsageError(
            f"the database URL sqlite:///{bare}?… has a query, which duetime does not read."
            f"\n  Remove the query, as in sqlite:///{bare}. duetime sets SQLite's options itself."
        )
    # A program that shares its URL with SQLAlchemy has a database of its own under the bare name.
    renamed = Path(str(file).removesuffix(path[path.index("?") :]))
    if renamed.exists():
        renamed = renamed.parent / f"{renamed.stem}-duetime.db"
    logging.getLogger("duetime").warning(
        "The query in the database URL sets no options: it is part of the name of the file %s,"
        " which stays in use.\n  To rename it, stop everything that uses it, move it to %s (and any"
        " -wal file likewise), and name that as the database.",
        file,
        renamed,
    )
