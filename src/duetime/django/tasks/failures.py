"""The exception behind an attempt that did not complete, of which the store keeps only text."""

import re
from contextlib import suppress
from typing import NamedTuple

_LABEL = "Exception class: "
# An exception group's own lines are indented so. Those of its members are indented further.
_NOTE = re.compile(rf"^(?:  \| )?{_LABEL}(\S+)$\n?", re.MULTILINE)
_CLASSES = {
    "failed": "builtins.Exception",  # Raised outside the task, as by a hook.
    "timed out": "builtins.TimeoutError",
    "cancelled": "concurrent.futures.CancelledError",
    "skipped": "duetime.Skip",
}


class Failure(NamedTuple):
    exception_class_path: str
    traceback: str


def note_class(error: BaseException) -> None:
    """Have its traceback name its class. The last line will not do: a message may hold anything."""
    note = f"{_LABEL}{type(error).__module__}.{type(error).__qualname__}"
    with suppress(Exception):  # It may be frozen.
        if note not in getattr(error, "__notes__", ()):
            error.add_note(note)


def failure_of(outcome: str, text: str | None) -> Failure:
    if text and outcome == "failed" and (noted := _NOTE.findall(text)):
        return Failure(noted[-1], _NOTE.sub("", text))
    return Failure(_CLASSES.get(outcome, "duetime.DuetimeError"), text or outcome)
