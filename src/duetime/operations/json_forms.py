"""The JSON forms that the command line and the dashboard share."""

import json
from datetime import datetime

from duetime.errors import Advice, Problem, Surface, worded
from duetime.times import format_time
from duetime.work.payloads import plain_json


def jsonable(value: object, surface: Surface = "cli") -> object:
    """A `default` for `json.dumps`: dataclasses become objects, and datetimes UTC text."""
    if isinstance(value, datetime):
        return format_time(value)
    if fields := getattr(value, "__dataclass_fields__", None):
        members = {name: getattr(value, name) for name in fields}
        return members | {k: worded(v, surface) for k, v in members.items() if type(v) is Advice}
    return json.loads(plain_json(value))


def problem_json(problem: Problem) -> dict[str, object]:
    file, line, column, *_ = problem.position or (None, None, None)
    return {
        "severity": "warning" if problem.warning else "error",
        "message": worded(problem.message, "cli"),
        "fix": worded(problem.fix, "cli") or None,
        "file": file,
        "line": line or None,
        "column": column or None,
    }
