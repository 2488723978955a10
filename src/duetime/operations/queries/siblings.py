"""The latest firings of a few targets. No index is by target, so they are sought by occurrence."""

from collections.abc import Mapping

from duetime.store.reports.failures import Failures, Sibling
from duetime.store.reports.recent import Recent
from duetime.store.transaction import Transaction

_MOST_READ = 400
"""Shared among the targets."""


def latest_by_target(
    tx: Transaction, name: str, hashes: Mapping[str, int]
) -> tuple[dict[str, list[Sibling]], bool]:
    """Newest first, and whether older ones were left unread. `hashes` are the targets' own."""
    most = max(3, _MOST_READ // len(hashes))
    keys = Recent(tx.session).keys(name, most)
    is_cut = len(keys) == most
    wanted = {(key, hash, target) for key in keys for target, hash in hashes.items()}
    # Recurrences have instants of their own, so one's latest need not be among the schedule's.
    if is_cut and (found := tx.recurrence_sets.get(name)):
        rows = tx.recurrences.find(found.id, hashes)
        wanted |= {(row.last_key, hashes[row.key], row.key) for row in rows if row.last_key}
    siblings: dict[str, list[Sibling]] = {target: [] for target in hashes}
    for sibling in Failures(tx.session).siblings(name, sorted(wanted)):
        siblings[sibling.target].append(sibling)
    return siblings, is_cut
