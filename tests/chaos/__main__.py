"""The long chaos run: python -m tests.chaos [--faults N] [--seed N] [sqlite] [postgres]."""

import argparse
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing

from tests.chaos.harness import Chaos
from tests.support.servers import Postgres


def run(kind, faults, seed):
    began = time.monotonic()
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        server = (
            stack.enter_context(closing(Postgres(durable=True))) if kind == "postgres" else None
        )
        db = server.url(server.create_database()) if server else f"{folder}/duetime.db"
        chaos = stack.enter_context(Chaos(db, folder, seed, postgres=server))
        chaos.deal(faults)
        firings, wrong = chaos.audit()
    statuses = Counter(str(firing.status) for firing in firings)
    print(f"{kind}, seed {seed}, {time.monotonic() - began:.0f}s: faults {dict(chaos.dealt)}")
    print(f"  {len(firings)} firings {dict(statuses)}, {len(wrong)} violations", *wrong, sep="\n  ")
    return not wrong


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("databases", nargs="*", default=["sqlite", "postgres"])
parser.add_argument("--faults", type=int, default=200)
parser.add_argument("--seed", type=int, default=1)
options = parser.parse_args()
signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that its processes are stopped.
results = [run(kind, options.faults, options.seed) for kind in options.databases]
sys.exit(not all(results))
