"""Taking down what an attempt returns and logs. Neither can fail it."""

import json
import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from copy import copy
from functools import partial
from threading import Lock
from typing import Any

from duetime.errors import UsageError, format_error
from duetime.model.fire import LiveFire
from duetime.model.kept import Kept
from duetime.work.payloads import encode_payload

LONGEST_LOGS = 32_000

_FORMATTER = logging.Formatter(
    "%(asctime)s %(levelname)s %(name)s: %(message)s", "%Y-%m-%dT%H:%M:%SZ"
)
_FORMATTER.converter = time.gmtime


def keep_result(kept: Kept, value: object) -> None:
    try:
        # In ASCII, which every database can hold.
        kept.result = json.dumps(json.loads(encode_payload(value, "the result")))
    except Exception as error:
        cause = error if isinstance(error, UsageError) else format_error(error, None).strip()
        kept.why_no_result = f"its result was not kept: {cause}"


class _Transcript:
    """The newest records that fit."""

    def __init__(self) -> None:
        self._lines: deque[str] = deque()
        self._size = self._left_out = 0

    def add(self, record: logging.LogRecord) -> None:
        # A copy, since formatting leaves its text on the record for other handlers to reuse.
        line = _FORMATTER.format(copy(record))
        if len(line) >= LONGEST_LOGS:
            line = "…" + line[-(LONGEST_LOGS - 2) :]  # A traceback ends with its error.
        self._lines.append(line)
        self._size += len(line) + 1
        while self._size > LONGEST_LOGS:
            self._size -= len(self._lines.popleft()) + 1
            self._left_out += 1

    def text(self) -> str:
        note = [f"[{self._left_out:,} earlier left out]"] if self._left_out else []
        return "\n".join([*note, *self._lines.copy()])


_TRANSCRIPT: ContextVar[_Transcript | None] = ContextVar("duetime.logs", default=None)
_is_watching = False
_lock = Lock()


@contextmanager
def keeping_logs(fire: LiveFire) -> Iterator[None]:
    assert fire.kept is not None
    if not _is_watching:
        _watch_records()
    _TRANSCRIPT.set(transcript := _Transcript())
    try:
        yield
    finally:
        _TRANSCRIPT.set(None)
        fire.kept.logs = transcript.text()


def _watch_records() -> None:
    """A handler would not do: one on the root logger turns off `basicConfig`."""
    global _is_watching
    with _lock:
        if not _is_watching:
            logging.setLogRecordFactory(partial(_make_and_note, logging.getLogRecordFactory()))
            _is_watching = True


def _make_and_note(
    make: Callable[..., logging.LogRecord], /, *args: Any, **kwargs: Any
) -> logging.LogRecord:
    record = make(*args, **kwargs)
    if transcript := _TRANSCRIPT.get():
        with suppress(Exception):  # Its handlers will report arguments that do not fit.
            transcript.add(record)
    return record
