"""duetime and its peers on the same work. Run `python -m benchmarks --help`, on Linux.

    scenarios/   what is compared with what, and the targets
    ours/        duetime's side of each trial, through its public API with default settings
    peers/       each peer's side, and bare SQL as the limit
    work/        what both sides share: the counted handler, the clocks, the checks
    harness/     interleaving, fresh processes and fresh databases
    report/      stored results, tables and the chart

Databases live in the temporary folder. Point TMPDIR at a real disk, or commits cost nothing.
"""

from pathlib import Path

ROOT = Path(__file__).parent.parent
