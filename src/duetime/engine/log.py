"""The runner's log. Records carry `schedule` and `firing` where they concern one."""

import logging

from duetime.errors import printable

log = logging.getLogger("duetime")


def indented(text: str) -> str:
    """Users' text under a log line, where it cannot pass for another line."""
    return "".join(f"\n    {printable(line)}" for line in text.rstrip().split("\n"))
