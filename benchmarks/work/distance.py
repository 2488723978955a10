"""A database that is some way off."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit


@contextmanager
def at_a_distance(db: str, round_trip_ms: int) -> Iterator[str]:
    """The proxy has a process of its own, so that it takes none of the contestant's GIL."""
    if not round_trip_ms:
        yield db
        return
    port = str(urlsplit(db).port)
    argv = [sys.executable, "-m", "tests.support.proxy", port, str(round_trip_ms / 1000)]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as proxy:
        assert proxy.stdout
        yield db.replace(f":{port}/", f":{proxy.stdout.readline().strip()}/")
