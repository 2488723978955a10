"""What each recent confirmation has done, so that sending it again does no more."""

import msgspec

from duetime.store.session import Queries
from duetime.store.tables.metadata import Metadata

_FORGOTTEN_AT_ONCE = 100


class Progress(msgspec.Struct):
    is_done: bool = False
    queued: int = 0
    mark: int | None = None
    """What an action of several transactions needs, to carry on where it stopped."""


class Confirmations(Queries):
    def lock(self, drawn_at: int, key: str) -> Progress:
        """Take turns with whoever else was sent the same one."""
        name = _name(drawn_at, key)
        self._db.lock(name)
        return msgspec.convert(Metadata(self._db).get(name) or {}, Progress)

    def save(self, drawn_at: int, key: str, progress: Progress) -> None:
        Metadata(self._db).set(_name(drawn_at, key), msgspec.to_builtins(progress))

    def forget_old(self, before: int) -> None:
        self._db.run(
            f"""DELETE FROM duetime_facts WHERE name IN (
                    SELECT name FROM duetime_facts WHERE name > 'confirmation:' AND name < :oldest
                    LIMIT {_FORGOTTEN_AT_ONCE} FOR UPDATE SKIP LOCKED)""",
            oldest=_name(before, ""),
        )


def _name(drawn_at: int, key: str) -> str:
    """Names sort by time."""
    return f"confirmation:{drawn_at:018}:{key}"
