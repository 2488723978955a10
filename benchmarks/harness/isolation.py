"""Calling a contestant in a process of its own, which this module also is the start of."""

import json
import os
import pkgutil
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from benchmarks import ROOT
from benchmarks.harness.plan import Figures

_LINES_KEPT = 30


class Failure(Exception):
    def __init__(self, what: str, output: str = "") -> None:
        super().__init__(what)
        self.output = output


def call_in_fresh_process(
    function: str, arguments: Mapping[str, object], timeout: float
) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        answer, log = Path(folder, "answer"), Path(folder, "log")
        argv = [sys.executable, "-m", __name__, function, json.dumps(arguments), str(answer)]
        with log.open("w") as output:
            child = subprocess.Popen(
                argv, cwd=ROOT, stdout=output, stderr=output, start_new_session=True
            )
        try:
            status = child.wait(timeout)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)  # The group holds whatever it started, too.
            child.wait()
        if status == 0 and answer.exists():
            figures: Figures = json.loads(answer.read_text())
            return figures
        lines = log.read_text(errors="replace").strip().splitlines()[-_LINES_KEPT:]
    cause = lines[-1] if lines and status == 1 else f"exit status {status}"
    what = f"HUNG: no answer in {timeout:g} s" if status is None else f"CRASHED: {cause}"
    raise Failure(what, "\n".join(lines))


def _answer(function: str, arguments: str, path: str) -> int:
    try:
        figures = pkgutil.resolve_name(function)(**json.loads(arguments))
        Path(path).write_text(json.dumps(figures or {}))
    except Exception:
        traceback.print_exc()
        return 1
    return 0


if __name__ == "__main__":
    os._exit(_answer(*sys.argv[1:]))  # Without waiting for threads that a contestant left behind.
