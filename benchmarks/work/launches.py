"""The time that a whole process takes."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from benchmarks.harness.plan import Figures
from benchmarks.work.gauges import median_ms


def time_launches(argv: Sequence[str], launches: int, cwd: Path | None = None) -> Figures:
    # As installed packages run: from bytecode, which the first launch must be free to write.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}

    def launch(_: int) -> None:
        subprocess.run(argv, cwd=cwd, env=env, check=True, stdout=subprocess.DEVNULL)

    launch(0)  # Compiles the bytecode, and fills the disk cache.
    return {"whole process ms": median_ms(launch, range(launches))}
