"""The time that a whole process takes."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from benchmarks.harness.plan import Figures
from benchmarks.work.gauges import median_ms


def time_launches(argv: Sequence[str], launches: int, cwd: Path | None = None) -> Figures:
    def launch(_: int) -> None:
        subprocess.run(argv, cwd=cwd, check=True, stdout=subprocess.DEVNULL)

    launch(0)  # Compiles the bytecode, and fills the disk cache.
    return {"whole process ms": median_ms(launch, range(launches))}
