"""How a runner's log looks, as text or as JSON lines."""

import json
import logging
import sys
import time

from duetime.model.fire import CURRENT_FIRE
from duetime.times import format_time

_FIELDS = ("schedule", "firing", "target", "attempt", "status")


class FiringFilter(logging.Filter):
    """For a handler. Gives each record `firing`, `schedule`, `target` and `attempt`.

    They are those of the attempt that made it, and None outside any.
    """

    def filter(self, record: logging.LogRecord) -> bool:
        fire = CURRENT_FIRE.get()
        values = (fire.id, fire.schedule, fire.target, fire.attempt) if fire else (None,) * 4
        for name, value in zip(("firing", "schedule", "target", "attempt"), values, strict=True):
            vars(record).setdefault(name, value)
        return True


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": format_time(round(record.created * 1000) * 1000),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        line |= {f: value for f in _FIELDS if (value := getattr(record, f, None)) is not None}
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def log_to_stderr(*, as_json: bool = False, level: int = logging.INFO) -> None:
    """Send every logger's records, the work's too, to standard error in one format."""
    text = logging.Formatter("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
    text.converter = time.gmtime
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonFormatter() if as_json else text)
    handler.addFilter(FiringFilter())
    logging.basicConfig(handlers=[handler], level=level, force=True)


def log_to_stderr_by_default() -> None:
    """Unless the application has set up logging itself."""
    if not logging.getLogger("duetime").hasHandlers():
        log_to_stderr()
