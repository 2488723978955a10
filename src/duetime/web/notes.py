"""What a page says of the action that led to it.

An address holds only a key and a number, so that no link can make a page say something else.
"""

import re

from duetime.plurals import counted

_REPEATED = "That confirmation was sent more than once, and took effect once."
_PLAIN = {
    "paused": "Paused. Work that is running will finish.",
    "resumed": "Resumed.",
    "removed": "Removed. Its firings that had not started are skipped.",
    "retried": "Queued for another attempt.",
    "cancelled": "Cancelled.",
    "stopping": "Its runner has been asked to stop it.",
    "unchanged": "That was already so, and nothing changed.",
    "repeated": _REPEATED,
}
_COUNTED = {
    "fired": "Fired. Queued {}, which waits for a runner.",
    "retried": "Queued {} for another attempt.",
    "repeated": _REPEATED + " It queued {}.",
}


def note_key(kind: str, queued: int) -> str:
    return f"{kind}:{queued}" if queued else kind


def note_for(key: str) -> str | None:
    found = re.fullmatch(r"(\w+):([0-9]{1,12})", key)
    if not (found and found[1] in _COUNTED):
        return _PLAIN.get(key)
    count, note = int(found[2]), _COUNTED[found[1]]
    return (note if count == 1 else note.replace("waits", "wait")).format(counted(count, "firing"))
