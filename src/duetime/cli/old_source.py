"""Reading an earlier version of a source, in a process of its own.

Both versions are likely to hold modules of the same names, and a process has room for one of each.
"""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from duetime.cli.loading import load_app
from duetime.errors import DuetimeError, UsageError, worded
from duetime.model.schedule import Schedule


def read_schedules(sources: Sequence[str]) -> dict[str, Schedule]:
    with TemporaryDirectory(prefix="duetime-") as folder:
        answer = Path(folder, "answer.json")
        # -P keeps this folder off the path, where it would lend the old source new modules.
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__, str(answer), *sources],
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if not answer.exists():
            last_words = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            cause = last_words or f"exit status {child.returncode}"
            raise UsageError(f"the source given with --against could not be read: {cause}")
        found = json.loads(answer.read_bytes())
    if "error" in found:
        raise UsageError(f"the source given with --against is invalid.\n{found['error']}")
    return {each.name: each for each in map(Schedule.from_definition, found["definitions"])}


def _describe(sources: Sequence[str]) -> dict[str, object]:
    try:
        schedules = load_app(sources)._context.model.schedules.values()
    except DuetimeError as error:
        return {"error": worded(error, "cli")}
    return {"definitions": [schedule.definition() for schedule in schedules]}


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(_describe(sys.argv[2:])))
