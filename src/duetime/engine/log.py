"""The runner's log. Records carry `schedule` and `firing` where they concern one."""

import logging
from contextlib import suppress
from typing import Any

from duetime.errors import Problem, printable


class _Log(logging.LoggerAdapter[logging.Logger]):
    """An application's handler or filter that raises must not cost a firing its record."""

    def log(self, level: int, msg: object, *args: object, **options: Any) -> None:
        with suppress(Exception):
            self.logger.log(level, msg, *args, stacklevel=2, **options)


log = _Log(logging.getLogger("duetime"), None)


def log_warning(problem: Problem) -> None:
    """Without the word "warning", which the record's level says."""
    log.warning("%s", problem._replace(warning=False))


def indented(text: str) -> str:
    """Users' text under a log line, where it cannot pass for another line."""
    return "".join(f"\n    {printable(line)}" for line in text.rstrip().split("\n"))


def both_ends(text: str, length: int) -> str:
    """Long text without its middle, since a traceback or an output tells most at its ends."""
    return text if len(text) <= length else f"{text[: length // 2]}\n[...]\n{text[-length // 2 :]}"
