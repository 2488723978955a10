"""What is kept of a command's output: its head and its tail, with secrets hidden.

The text only ever grows at its end, and its mark counts what has been left out. So a reader who
has seen an earlier state of it can tell exactly what is new.
"""

import re
from codecs import getincrementaldecoder
from collections.abc import Iterable

from duetime.work.outside import hide, parts_of_secrets, readable

HEAD_KEPT, TAIL_KEPT = 2048, 8192

# More bytes than the characters kept, since hiding secrets and colours shortens the text.
_MOST_UNREAD = 4 * TAIL_KEPT
_MARK = re.compile(r"\n\[\.\.\. ([\d,]+) characters left out \.\.\.\]\n")
_UNFINISHED = re.compile(r"(\x1b(\[[0-9;]{0,30})?|\r)\Z")
"""The start of a colour, or of a line's end."""


class CommandOutput:
    """Adding is cheap, so that a flood is not slowed. Only what may be kept is ever looked at."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets = list(secrets)
        self._parts = parts_of_secrets(self._secrets)
        self._unread = bytearray()
        self._skipped = 0
        self._decoder = getincrementaldecoder("utf-8")("replace")
        self._unfinished = self._maybe_secret = ""
        self._to_drop = 0
        self._head = self._tail = ""
        self._left_out = 0

    def add(self, chunk: bytes) -> None:
        self._unread += chunk
        if len(self._unread) > _MOST_UNREAD and len(self._head) < HEAD_KEPT:
            self._read()
        if (excess := len(self._unread) - _MOST_UNREAD) > 0:
            self._skipped += excess
            del self._unread[:excess]

    def text(self, *, is_final: bool = False) -> str:
        """Until it is final, it leaves off an end that may prove to be the start of a secret."""
        self._read(is_final)
        return self._head + (_mark(self._left_out) if self._left_out else "") + self._tail

    def _read(self, is_final: bool = False) -> None:
        if self._skipped:
            self._left_out += len(self._tail) + len(self._maybe_secret) + self._skipped
            self._tail = self._unfinished = self._maybe_secret = ""
            self._skipped = 0
            self._decoder.reset()
            # What follows may start inside a secret, whose rest would not be recognised.
            self._to_drop = max(
                (len(part.encode(errors="replace")) for part in self._parts), default=0
            )
        raw = self._unfinished + self._decoder.decode(self._unread, is_final)
        self._unread.clear()
        unfinished = None if is_final else _UNFINISHED.search(raw, max(0, len(raw) - 32))
        self._unfinished = unfinished[0] if unfinished else ""
        text = self._maybe_secret + readable(raw.removesuffix(self._unfinished).encode())
        end = len(text) if is_final else self._safe_end(text)
        self._maybe_secret = text[end:]
        self._keep(hide(text[:end], self._secrets))

    def _safe_end(self, text: str) -> int:
        """The last place to cut that is inside no secret, whatever comes next."""
        if not self._parts:
            return len(text)
        starts = range(max(0, len(text) - len(self._parts[0]) + 1), len(text))
        doubtful = (n for n in starts if any(part.startswith(text[n:]) for part in self._parts))
        end = next(doubtful, len(text))
        whole = re.finditer("|".join(map(re.escape, self._parts)), text)
        return next((each.start() for each in whole if each.start() < end < each.end()), end)

    def _keep(self, text: str) -> None:
        dropped = min(self._to_drop, len(text))
        self._to_drop -= dropped
        room = 0 if self._left_out else HEAD_KEPT - len(self._head)
        self._head += text[:room]
        tail = self._tail + text[room + dropped :]
        self._tail = tail[-TAIL_KEPT:]
        self._left_out += dropped + len(tail) - len(self._tail)


def news_in(output: str, seen: int) -> tuple[str, int]:
    """What `output` holds past its first `seen` characters, and how many it has in all."""
    if not (mark := _MARK.search(output, HEAD_KEPT)):
        return output[seen:], len(output)
    head, tail = output[: mark.start()], output[mark.end() :]
    tail_at = len(head) + int(mark[1].replace(",", ""))
    missed = tail_at - max(seen, len(head))
    news = head[seen:] + _mark(missed) + tail if missed > 0 else tail[seen - tail_at :]
    return news, tail_at + len(tail)


def _mark(left_out: int) -> str:
    return f"\n[... {left_out:,} characters left out ...]\n"
