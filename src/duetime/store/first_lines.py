"""Finding an id that a file gives twice, in memory that does not grow with the file."""

import sqlite3


class FirstLines:
    """The line on which each id first came. SQLite spills them to a file that it later deletes."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.execute("PRAGMA cache_size = -16384")
        self._db.execute("CREATE TABLE seen (id TEXT PRIMARY KEY, line INTEGER) WITHOUT ROWID")

    def note(self, id: str, line: int) -> int:
        """Returns the id's first line, which is this one if it is new."""
        if self._db.execute("INSERT OR IGNORE INTO seen VALUES (?, ?)", (id, line)).rowcount:
            return line
        return int(self._db.execute("SELECT line FROM seen WHERE id = ?", (id,)).fetchone()[0])

    def close(self) -> None:
        self._db.close()
