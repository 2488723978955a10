"""What the results were measured on."""

import os
import platform
import re
from importlib import metadata
from pathlib import Path

_PACKAGES = (
    *("duetime", "APScheduler", "huey", "DBOS", "PgQueuer", "Procrastinate", "cronsim"),
    "python-dateutil",
    *("croniter", "psycopg", "asyncpg", "uvloop", "SQLAlchemy"),
)


def describe_hardware() -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    cores = len(os.sched_getaffinity(0))
    processor = model[1] if model else platform.machine()
    return f"{cores} cores of {processor}, {memory:.0f} GiB of memory, {platform.system()}"


def describe_versions() -> list[str]:
    installed = [
        f"{name} {found.version}"
        for name in _PACKAGES
        if (found := next(iter(metadata.distributions(name=name)), None))
    ]
    return [f"Python {platform.python_version()}", *installed]
