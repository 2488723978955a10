"""Sharing a runner's free workers among the queues that have ready firings."""

from collections.abc import Iterable
from typing import NamedTuple

LARGEST_BATCH = 1_000
"""A larger one is hardly faster, and every other queue waits while it is claimed."""


class Demand(NamedTuple):
    """A queue with ready firings."""

    queue: str
    fans_out: bool = False
    is_hosted: bool = False
    firings_per_worker: int = 1
    unrecorded: int = 0
    """How many of its firings this runner already holds."""
    finishing: int = 0
    """Workers that are about to come free from this queue. One claim is made for them all."""
    is_serial: bool = False


class Load(NamedTuple):
    """What the runner's workers are doing."""

    size: int
    busy: int = 0
    busy_with_fan_outs: int = 0
    room_at_host: int = 0
    """How many more firings may wait for the host, whose work takes none of the workers."""


class Grant(NamedTuple):
    """The most that a queue may claim."""

    workers: int
    firings: int


def fan_out_share(size: int) -> int:
    """The most workers that fan-outs may have, so that a quarter stay free for other work."""
    return max(1, size - max(1, size // 4))


def allocate(demands: Iterable[Demand], count: int, load: Load) -> dict[str, Grant]:
    """Give each of the `count` demands an equal share, in order, until the workers run out."""
    free = load.size - load.busy
    free_for_fan_outs = fan_out_share(load.size) - load.busy_with_fan_outs
    room_at_host = load.room_at_host
    share = max(1, free // max(1, count))
    grants = {}
    for demand in demands:
        if free <= 0 and room_at_host <= 0:
            break
        if demand.is_hosted:
            if firings := min(max(1, load.room_at_host // count), room_at_host, LARGEST_BATCH):
                grants[demand.queue] = Grant(0, firings)
                room_at_host -= firings
            continue
        workers = min(share, free, free_for_fan_outs if demand.fans_out else share)
        recorder_is_behind = demand.unrecorded >= 2 * LARGEST_BATCH + load.size
        if workers <= 0 or recorder_is_behind:
            continue
        if demand.is_serial:
            workers = sized_for = 1
        else:
            sized_for = workers + demand.finishing
        firings = min(sized_for * demand.firings_per_worker, LARGEST_BATCH)
        grants[demand.queue] = Grant(workers, max(workers, firings))
        free -= workers
        free_for_fan_outs -= workers if demand.fans_out else 0
    return grants
